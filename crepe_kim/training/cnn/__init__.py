"""Building and training the CNN. Within `training`, only this and `devices` use TensorFlow."""
