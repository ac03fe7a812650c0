"""From a release to estimates with intervals. Nothing here reads a real table.

A question (`question.py`) is answered in four steps, which `answers.py` runs:

1. Simulate rows from the model that is fitted to the release (`fitted.py`, `simulated.py`).
2. Work out the estimate on those rows, with each row's influence on it (`estimates.py`).
3. Correct that plug-in estimate by the released counts, and find its variance (`correction.py`).
4. Widen the interval, or withhold the answer, where it rests on what was not measured.
"""
