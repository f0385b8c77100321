"""What `model.fit` needs: batches, optimisers and callbacks."""

CHECKPOINT_FILE = "checkpoint.npz"  # here, so that a folder can be checked without TensorFlow
