"""Explanations of a prediction: attributions, summaries, timelines and counterfactuals."""
