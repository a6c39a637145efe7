"""The stages after the network, in the order that they run. A new one is added here."""

from emoanim.motion import acting, eyes, laughter, lips, moves, prosody
from emoanim.motion.emotion_set import EmotionSet
from emoanim.motion.stage import Stage, chain


def whole_face(emotions: EmotionSet) -> Stage:
    """Returns the stage that turns the network's weights into finished frames."""
    return chain(
        lips.phones(),  # Enforces a transcript's m, f and "oo".
        prosody.prosody(),  # Finds speech, stress and pauses, for the stages below.
        lips.own_poses(emotions),  # Lays a user's poses over the speech.
        moves.moves(emotions),  # The head, the gaze, the brows, and the expression's size.
        acting.acting(emotions),  # How an expression arrives, peaks and settles.
        acting.trembling(emotions),  # Makes the lower lip quiver.
        laughter.laughter(emotions),  # Shakes the jaw, the cheeks and the head.
        eyes.blinks(emotions),  # In pauses, and with wide glances.
        eyes.finish(),  # Writes the lids and the gaze as weights. It comes last.
    )
