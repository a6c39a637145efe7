"""The rates that audio, features and the model share."""

SAMPLE_RATE = 16_000
# Whisper's own frame rate, and fine enough for a 60 ms lip closure to survive.
FRAME_RATE = 50
SAMPLES_PER_FRAME = SAMPLE_RATE // FRAME_RATE
