"""Rigs whose shapes don't match our controls one to one, so that a control is a mix of several.

The mixes are model-authored from renders. web/names.js has the same table.
"""

# Each control's shapes, with their weights. A * stands for Left and Right, and for L and R.
# A shape that is listed under several controls follows their mean.
RECIPES: dict[str, dict[str, float]] = {
    # Autodesk Character Generator. A shape of the teeth has the face's name for it, after "t_".
    "jawOpen": {"MouthOpen_h": 1.7},
    "jawForward": {"JawFront_h": 1},
    "jaw*": {"*jaw_h": 1},
    "mouthPucker": {"Kiss_h": 1},
    "mouthFunnel": {"SH_CH_h": 1},
    "mouthSmile*": {"*smileClose_h": 0.7, "*smileOpen_h": 0.5},
    "mouthFrown*": {"*mouthSad_h": 1},
    "mouthDimple*": {"*lipCorner_h": 1},
    "mouthStretch": {"TD_I_h": 0.4},
    "mouthRollLower": {"MPB_Down_h": 0.8},
    "mouthRollUpper": {"MPB_Up_h": 0.6},
    "mouthShrugLower": {"Chin_h": 0.7},
    "mouthLowerDown*": {"*lipDown_h": 0.6},
    "mouthUpperUp*": {"*lipUp_h": 0.3},
    "tongueOut": {"OutMiddle_tg_h": 1},
    "noseSneer*": {"*disgust_h": 0.6, "*nostril_h": 1},
    "cheekPuff": {"*blow_h": 0.7},
    "cheekSquint*": {"*squint_h": 0.15},
    "eyeBlink*": {"*eyeClose_h": 1},
    "eyeSquint*": {"*lowLid_h": 1},
    "eyeWide*": {"*eyeOpen_h": 1},
    "browInnerUp": {"*sad_h": 1, "*pityful_h": 0.4, "*browUp_h": 0.3},
    "browOuterUp*": {"**browUp_h": 1.2},
    "browDown*": {"*browDown_h": 1.2, "**browDown_h": 0.8},
    # The moods of VRoid and MMD. Those of VRoid's mouths that are open would hide the speech.
    "happy": {"Fcl_BRW_Joy": 1, "Fcl_MTH_Fun": 1, "にこり": 1, "にやり": 1},
    "relaxed": {"Fcl_EYE_Fun": 1},
    "beaming": {"Fcl_EYE_Joy": 1, "笑い": 1},
    "angry": {"Fcl_BRW_Angry": 1.2, "Fcl_MTH_Angry": 1.5, "怒り": 1},
    "angryEyes": {"Fcl_EYE_Angry": 1, "キリッ": 1},
    "sad": {"Fcl_BRW_Sorrow": 1, "Fcl_MTH_Angry": 1.5, "困る": 1},
    "sadEyes": {"Fcl_EYE_Sorrow": 1.4},
    "surprised": {"Fcl_BRW_Surprised": 1, "上": 1},
    "surprisedEyes": {"Fcl_EYE_Surprised": 1, "びっくり": 1},
}
