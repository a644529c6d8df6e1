"""The series that packaging scripts get."""
