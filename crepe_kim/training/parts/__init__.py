"""What a model's scores are made of: a CNN, and perhaps a linear model on n-grams."""
