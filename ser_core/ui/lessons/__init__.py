"""The lessons of the Learn page. They need no audio or network."""

from ser_core.ui.lessons import combinations, leakage, loop, shapley

LESSONS = {
    "Descriptors": combinations.show_descriptor_lesson,
    "Criterion": combinations.show_criterion_lesson,
    "ε": combinations.show_threshold_lesson,
    "PCA": combinations.show_pca_lesson,
    "Shapley by hand": shapley.show_enumeration_lesson,
    "A real clip": shapley.show_clip_lesson,
    "The loop": loop.show_iteration_lesson,
    "Known answer": loop.show_synthetic_lesson,
    "Leaks": leakage.show_leakage_lesson,
}
