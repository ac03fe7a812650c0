"""From a release to estimates with intervals. Nothing here reads a real table.

A question (`question.py`) is answered in four steps, which `answers.py` runs:

1. Simulate rows from the model that is fitted to the release (`fitted.py`, `simulated.py`).
2. Work out the estimate on those rows, with each row's influence on it (`estimates.py`).
3. Correct that plug-in estimate by the released counts, and find its variance (`correction.py`).
4. Widen the interval, or withhold the answer, where it rests on what was not measured.

Some words recur:

- A simulated row's *mass* is the number of real rows that it stands for. Its *weight* is its survey
  weight, which is 1 in any other table.
- The *plug-in* estimate is what pandas would give on the simulated rows, counted by their mass.
- A row's *influence* is how far one more real row like it would move an estimate. Each row of a
  mean of 100 rows, for example, has an influence of (its value - the mean) / 100.
- An *axis* is one way to put a column's values into bins, and a *table* holds counts over some
  axes. A table *beneath* is a child table, such as the visits of patients.
- A *tick* is a column's smallest step, such as 0.01 for a price, so that any value is a whole
  number of ticks.
- An answer is `measured` if it rests mainly on released counts, and not on the model's assumptions.
"""
