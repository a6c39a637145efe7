"""Running a trained model. This imports nothing of training, Beam, Orbax or MediaPipe."""
