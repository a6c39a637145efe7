# Expression poses, laid over real speech as a training prior. Add your own in a file like this.
# They are model-authored from facial action units, not measured from people.
# A pose is the expression's peak, in silence. Weights are ARKit's, from 0 to 1, and a name without
# Left or Right sets both sides.
# A manner is the generated part: posture, gaze, lids and fading. See docs/acting.md.
version: 1
acting: {wander: 0.1, swell: 0.3, asymmetry: 0.1, lag_seconds: 0.12, settle_seconds: 1.6}
emotions:
  happy:
    synonyms: [happiness, joy, joyful, glad, smile, smiling, cheerful, pleased, 开心, 高兴, 快乐, 微笑]
    manner: {pitch: -1, roll: 2, energy: 1.1, fade: 0.06}
    pose: {mouthSmile: 1, cheekSquint: 0.7, eyeSquint: 0.15, mouthDimple: 0.35, mouthUpperUp: 0.5,
           mouthLowerDown: 0.25, jawOpen: 0.19, browInnerUp: 0.1, browOuterUp: 0.2}
  laughing:
    synonyms: [laugh, laughs, laughter, giggle, giggling, amused, 大笑, 欢笑]
    manner: {roll: -3, energy: 1.1, laugh: 1, fade: 0}
    pose: {mouthSmile: 1, cheekSquint: 1, eyeSquint: 0.7, mouthDimple: 0.5, mouthUpperUp: 0.55,
           mouthLowerDown: 0.2, jawOpen: 0.37, browInnerUp: 0.25, browOuterUp: 0.4}
  surprised:
    synonyms: [surprise, amazed, amazement, astonished, astonishment, shock, shocked, 惊讶, 吃惊]
    manner: {pitch: -3, energy: 0.6, fade: 0.12, glances: 0.2}
    pose: {browInnerUp: 0.85, browOuterUp: 1, eyeWide: 1, jawOpen: 0.39, mouthFunnel: 0.12,
           mouthPucker: 0.2, mouthSmile: 0.08}
  sad:
    synonyms: [sadness, unhappy, sorrow, sorrowful, grief, miserable, 悲伤, 伤心, 难过]
    manner: {pitch: 5, roll: 2, energy: 0.5, fade: 0.1, lids: 0.2, gaze_pitch: 13, glances: 0.6}
    pose: {browInnerUp: 1, browDown: 0.55, mouthFrown: 1, mouthStretch: 0.15, mouthShrugLower: 0.15,
           eyeSquint: 0.15}
  aggrieved:
    synonyms: [grievance, hurt, wronged, pout, pouting, sulk, sulking, sulky, 委屈]
    manner: {yaw: -5, pitch: 10, roll: -5, energy: 0.5, fade: 0.06, tremble: 1, glances: 0.4}
    pose: {browInnerUp: 1, browDown: 0.2, eyeWide: 0.35, cheekSquint: 0.25, mouthFrown: 0.85,
           mouthShrugLower: 0.8, mouthPucker: 0.25, cheekPuff: 0.15}
  angry:
    synonyms: [anger, angered, mad, furious, fury, rage, annoyed, 生气, 愤怒]
    manner: {pitch: 5, energy: 1.5, fade: 0.1, glances: 0.2}
    pose: {browDown: 1, browOuterUp: 0.25, eyeSquint: 0.85, eyeWide: 0.15, noseSneer: 0.7,
           mouthFrown: 0.6, mouthUpperUp: 0.55, mouthLowerDown: 0.5, mouthStretch: 0.3,
           mouthShrugLower: 0.15, jawForward: 0.3}
  fearful:
    synonyms: [fear, afraid, scared, frightened, fright, terrified, terror, 害怕, 恐惧]
    manner: {yaw: 4, pitch: 2, energy: 0.8, fade: 0.12, tremble: 0.5, glances: 3.5}
    pose: {browInnerUp: 1, browDown: 0.35, browOuterUp: 0.3, eyeWide: 1, mouthStretch: 0.9,
           mouthFrown: 0.2, jawOpen: 0.2, mouthLowerDown: 0.45, mouthUpperUp: 0.25}
  disgusted:
    synonyms: [disgust, revolted, revulsion, repulsed, 厌恶, 恶心, 嫌弃]
    manner: {yaw: -9, pitch: -2, roll: 2, energy: 0.8, fade: 0.12}
    pose: {noseSneer: 1, mouthUpperUpLeft: 1, mouthUpperUpRight: 0.7, mouthShrugUpper: 0.4,
           browDownLeft: 0.8, browDownRight: 0.5, browInnerUp: 0.2, mouthFrown: 0.8, mouthLeft: 0.2,
           mouthLowerDown: 0.3, eyeSquint: 0.9, cheekSquint: 0.8, mouthShrugLower: 0.3}
  excited:
    synonyms: [excitement, thrilled, eager, enthusiastic, 兴奋, 激动]
    manner: {pitch: -4, energy: 1.5, bounce: 1.6, fade: 0.08}
    pose: {mouthSmile: 1, eyeWide: 0.45, browInnerUp: 0.4, browOuterUp: 0.7, cheekSquint: 0.5,
           mouthDimple: 0.6, jawOpen: 0.2, mouthUpperUp: 0.65, mouthLowerDown: 0.7}
  delighted:  # A glad surprise.
    synonyms: [delight, elated, overjoyed, 惊喜, 欣喜, 喜悦]
    manner: {pitch: -4, roll: 6, energy: 0.8, fade: 0.1, glances: 0.3}
    pose: {mouthSmile: 1, cheekSquint: 0.45, eyeWide: 0.8, browInnerUp: 0.7, browOuterUp: 1,
           jawOpen: 0.43, mouthUpperUp: 0.35}
  shy:
    synonyms: [shyness, bashful, timid, coy, embarrassed, 害羞, 羞涩, 腼腆]
    manner: {yaw: 8, pitch: 9, roll: 6, energy: 0.6, fade: 0.12, lids: 0.1, gaze_yaw: 17, gaze_pitch: 16, glances: 2}
    pose: {mouthSmile: 0.65, mouthPress: 0.5, mouthDimple: 0.4, mouthRollLower: 0.35,
           cheekSquint: 0.5, browInnerUp: 0.45}
  confused:
    synonyms: [confusion, puzzled, baffled, bewildered, perplexed, 困惑, 疑惑, 迷惑]
    manner: {yaw: -3, roll: -9, energy: 0.7, fade: 0.12, glances: 1.6}
    pose: {browDownLeft: 1, browDownRight: 0.15, browOuterUpRight: 0.9, browInnerUp: 0.45,
           eyeSquintLeft: 0.8, eyeWideRight: 0.3, mouthFrown: 0.5, mouthUpperUpLeft: 0.5,
           noseSneerLeft: 0.3, mouthLeft: 0.2, jawOpen: 0.05}
  thinking:
    synonyms: [thoughtful, pensive, pondering, 思考, 沉思]
    manner: {yaw: -6, pitch: -4, roll: 4, energy: 0.5, fade: 0.12, gaze_yaw: -26, gaze_pitch: -16}
    pose: {browDown: 0.55, browInnerUp: 0.3, browOuterUpLeft: 0.45, eyeSquint: 0.35, mouthRight: 0.45,
           mouthPucker: 0.35, mouthPress: 0.3, mouthShrugLower: 0.4}
  contemptuous:
    synonyms: [contempt, scorn, scornful, disdain, disdainful, 轻蔑, 鄙视, 不屑]
    manner: {yaw: 7, pitch: -8, roll: -2, energy: 0.6, fade: 0.12, lids: 0.2, glances: 0.4}
    pose: {mouthSmileLeft: 0.75, mouthDimpleLeft: 0.9, mouthFrownRight: 0.55, mouthUpperUpLeft: 0.5,
           noseSneerLeft: 0.55, cheekSquintLeft: 0.5, mouthLeft: 0.15, browOuterUpRight: 0.7,
           browDownLeft: 0.4, eyeSquint: 0.25}
  bored:
    synonyms: [boredom, uninterested, indifferent, 无聊, 厌倦]
    manner: {yaw: 4, pitch: -1, roll: 9, energy: 0.35, fade: 0.12, lids: 0.36, gaze_yaw: 14}
    pose: {mouthFrown: 0.45, mouthStretch: 0.2, mouthPress: 0.25, mouthRight: 0.25, cheekPuff: 0.15,
           browInnerUp: 0.25, browOuterUp: 0.25}
