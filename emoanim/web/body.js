// How the body moves with the face: it breathes with the lips, follows the head, and laughs.
// The formulas are those of avatar/body.py, which explains them, and a test holds the two equal.

import { bothSides, lipGap, ramp } from "./frames.js";

const FOLLOW_SECONDS = 0.45;
const [SPEED_SECONDS, STILL_SPEED, SPEAKING_SPEED] = [0.07, 12, 36];
const [INHALE_SECONDS, EXHALE_SECONDS, CHEST_SECONDS] = [0.14, 1.3, 0.11];
const [CALM_SECONDS, RESTART_SECONDS] = [4.2, 0.05];
const [PULSE_HERTZ, RING_SECONDS, NOD_SECONDS] = [4.6, 0.16, 0.04];
const LONGEST_STEP_SECONDS = 1.1; // A hidden tab gets a frame each second.

/** Follows frames as they are shown. It carries on where their time starts again or jumps. */
export class Body {
  #last = null;
  #torso = null;
  #speed = 0;
  #phase = 0;
  #lungs = 0;
  #breath = 0;
  #quick = 0;
  #ringing = [0, 0]; // A complex number.

  /** Returns each bone's yaw, pitch and roll in the world, in degrees, by its name in VRM. */
  follow({ time, weights, head }) {
    const [last, gap] = [this.#last, Math.max(lipGap(weights), 0)];
    const seconds = time - last?.time;
    this.#last = { time, gap, pitch: head[1] };
    this.#torso ??= head;
    if (seconds > 0 && seconds < LONGEST_STEP_SECONDS) {
      this.#torso = this.#torso.map((angle, axis) => toward(angle, head[axis], seconds / FOLLOW_SECONDS));
      this.#breathe(Math.abs(gap - last.gap) / seconds, seconds);
      this.#ring(head[1] - last.pitch, seconds);
    }
    const shake = ramp(bothSides(weights, "cheekSquint"), 0.5, 0.95) * Math.tanh(0.5 * this.#ringing[0]);
    return anglesOf(head, this.#torso, this.#breath, shake);
  }

  #breathe(speed, seconds) {
    this.#speed = toward(this.#speed, speed, seconds / SPEED_SECONDS);
    const speaking = ramp(this.#speed, STILL_SPEED, SPEAKING_SPEED);
    this.#phase = toward((this.#phase + seconds / CALM_SECONDS) % 1, 0, (speaking * seconds) / RESTART_SECONDS);
    const calm = 0.65 + 0.35 * Math.cos(2 * Math.PI * this.#phase);
    this.#lungs = toward(this.#lungs, calm, ((1 - speaking) * seconds) / INHALE_SECONDS);
    this.#lungs = toward(this.#lungs, 0, (speaking * seconds) / EXHALE_SECONDS);
    this.#breath = toward(this.#breath, this.#lungs, seconds / CHEST_SECONDS);
  }

  #ring(change, seconds) {
    const before = this.#quick;
    this.#quick = toward(before, (change * NOD_SECONDS) / seconds, seconds / NOD_SECONDS);
    const [decay, turn] = [seconds / RING_SECONDS, 2 * Math.PI * PULSE_HERTZ * seconds];
    const push = (this.#quick - before) / (decay ** 2 + turn ** 2);
    const goal = [push * decay, -push * turn];
    const [x, y] = goal.map((part, index) => (this.#ringing[index] - part) * Math.exp(-decay));
    const [cos, sin] = [Math.cos(turn), Math.sin(turn)];
    this.#ringing = [goal[0] + x * cos + y * sin, goal[1] + y * cos - x * sin];
  }
}

/** One step of a low-pass filter, which lasts `step` of its time constant. */
const toward = (value, goal, step) => goal + (value - goal) * Math.exp(-step);

export function anglesOf(head, [yaw, pitch, roll], breath, shake) {
  const chest = [0.3 * yaw, 0.2 * pitch + 0.5 * shake - 1.8 * breath, 0.25 * roll];
  const found = {
    spine: [0.15 * yaw, 0.08 * pitch + 0.15 * shake + 0.4 * breath, 0.1 * roll],
    chest,
    neck: [0.45 * head[0] + 0.15 * yaw, 0.45 * head[1] + 0.1 * pitch + 0.8 * breath, 0.45 * head[2] + 0.12 * roll],
    head,
  };
  for (const [side, up] of Object.entries({ left: 1, right: -1 })) {
    found[`${side}Shoulder`] = [chest[0], chest[1], chest[2] + up * (2.5 * breath + 3 * shake)];
    found[`${side}UpperArm`] = found[`${side}LowerArm`] = [chest[0], 0, 0.4 * up * breath];
  }
  return found;
}
