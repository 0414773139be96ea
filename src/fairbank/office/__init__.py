"""The folder that the site serves: its exams and reports, and all that the site keeps or changes there."""
