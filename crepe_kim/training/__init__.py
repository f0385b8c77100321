"""What `model.fit` needs: batches, optimisers and callbacks."""
