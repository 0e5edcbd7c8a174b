"""Exercises in which a student repairs a spec, and their grading by audit and by training."""

from shapegym.grading.class_grades import ClassGrades, grade_class, grade_submission
from shapegym.grading.exercise import Exercise
from shapegym.grading.grader import grade
from shapegym.grading.loading import load_exercise
from shapegym.grading.report import Check, Grade

__all__ = [
    "Check",
    "ClassGrades",
    "Exercise",
    "Grade",
    "grade",
    "grade_class",
    "grade_submission",
    "load_exercise",
]
