"""One function a command. The names that `cortec.__all__` lists are defined here."""
