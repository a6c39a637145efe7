"""Text to speech: the interface of a voice, and the Piper and Kokoro voices that fill it."""
