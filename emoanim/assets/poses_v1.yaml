# The pose library of the first release. Never edit it: the runs that it began resume with it.
version: 1
emotions:
  happy:
    synonyms: [happiness, joy, joyful, glad, smile, smiling, cheerful, pleased, 开心, 高兴, 快乐, 微笑]
    manner: {pitch: -1.5, roll: 2, energy: 1.2}
    pose: {mouthSmile: 1, cheekSquint: 0.55, mouthDimple: 0.3, mouthUpperUp: 0.4,
           mouthLowerDown: 0.5, jawOpen: 0.14, browInnerUp: 0.25, browOuterUp: 0.3}
  laughing:
    synonyms: [laugh, laughs, laughter, giggle, giggling, amused, 大笑, 欢笑]
    manner: {pitch: -3, roll: -2, energy: 1.3, laugh: 1}
    pose: {mouthSmile: 1, cheekSquint: 1, eyeSquint: 1, mouthDimple: 0.4, mouthUpperUp: 0.5,
           jawOpen: 0.35, browInnerUp: 0.6, browOuterUp: 0.2}
  surprised:
    synonyms: [surprise, amazed, amazement, astonished, astonishment, shock, shocked, 惊喜, 惊讶, 吃惊]
    manner: {pitch: -4, energy: 0.8}
    pose: {browInnerUp: 1, browOuterUp: 0.9, eyeWide: 1, jawOpen: 0.3, mouthFunnel: 0.05,
           mouthPucker: 0.15, mouthUpperUp: 0.2, mouthSmile: 0.1}
  sad:
    synonyms: [sadness, unhappy, sorrow, sorrowful, grief, miserable, 悲伤, 伤心, 难过]
    manner: {pitch: 6, roll: 2, energy: 0.5}
    pose: {browInnerUp: 1, browDown: 0.65, mouthFrown: 1, mouthStretch: 0.3, mouthShrugLower: 0.2,
           eyeWide: 0.1}
  aggrieved:
    synonyms: [grievance, hurt, wronged, pout, pouting, sulk, sulking, sulky, 委屈]
    manner: {yaw: -4, pitch: 5, roll: -5, energy: 0.6}
    pose: {browInnerUp: 1, browDown: 0.15, eyeWide: 0.5, mouthFrown: 0.7, mouthShrugLower: 0.8,
           mouthPucker: 0.6, mouthFunnel: 0.15, cheekPuff: 0.3}
  angry:
    synonyms: [anger, angered, mad, furious, fury, rage, annoyed, 生气, 愤怒]
    manner: {pitch: 4, energy: 1.5}
    pose: {browDown: 1, browOuterUp: 0.45, eyeWide: 0.6, eyeSquint: 0.4, noseSneer: 0.3,
           mouthPress: 0.5, mouthRollLower: 0.3, mouthRollUpper: 0.3, mouthFrown: 0.4,
           jawForward: 0.3}
  fearful:
    synonyms: [fear, afraid, scared, frightened, fright, terrified, terror, 害怕, 恐惧]
    manner: {yaw: 4, pitch: -2, energy: 0.9}
    pose: {browInnerUp: 1, browDown: 0.35, eyeWide: 1, mouthStretch: 0.9, mouthFrown: 0.3,
           mouthPress: 0.3, jawOpen: 0.17, mouthLowerDown: 0.6, mouthUpperUp: 0.15}
  disgusted:
    synonyms: [disgust, revolted, revulsion, repulsed, 厌恶, 恶心, 嫌弃]
    manner: {yaw: -7, pitch: -3, roll: 2, energy: 0.8}
    pose: {noseSneer: 1, mouthUpperUpLeft: 1, mouthUpperUpRight: 0.6, mouthShrugUpper: 0.3,
           browDownLeft: 0.65, browDownRight: 0.2, browInnerUp: 0.35, mouthFrown: 0.8,
           mouthLeft: 0.2, eyeSquint: 0.9, cheekSquint: 0.7, mouthShrugLower: 0.3}
