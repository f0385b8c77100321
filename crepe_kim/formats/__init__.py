"""How a trained model leaves the process: the saved folder, and the exports."""
