"""The stages after the network, in the order that they run. A new one is added here."""

from emoanim.motion import acting, eyes, head, laughter, lips, prosody
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Stage, chain


def whole_face(emotions: EmotionSet) -> Stage:
    """Returns the stage that turns the network's weights into finished frames."""
    return chain(
        lips.phones(),  # Enforces a transcript's m, f and "oo".
        prosody.prosody(),  # Finds speech, stress and pauses, for the stages below.
        lips.own_poses(emotions),  # Lays a user's poses over the speech.
        head.head(emotions),  # Posture and its shifts, sway and nods.
        head.brows(),  # Raises the brows on stress.
        acting.acting(emotions),  # How an expression arrives, peaks and settles.
        acting.trembling(emotions),  # Makes the lower lip quiver.
        laughter.laughter(emotions),  # Shakes the jaw, the cheeks and the head.
        eyes.glances(emotions),  # Small, quick moves of the gaze.
        eyes.blinks(),  # In pauses, and with wide glances.
        eyes.finish(),  # Writes the lids and the gaze as weights. It comes last.
    )
