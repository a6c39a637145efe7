// The types of the npm package. docs/browser.md shows its use.

import type { Avatar, Events, Frame } from "./client.js";

export type { Avatar, Frame };

/**
 * Text such as "0-1 happy, 1-3 sad:0.6", "happy 1s, sad 2s" or "happy, sad", or rows with times in seconds.
 * It holds emotions alone. A cue, such as "nod", is refused.
 */
export type Timeline = string | { start: number; end: number; emotion: string }[];

/** Turns sound into frames, with the ONNX file of `emoanim export`. It needs no page, so it runs in a worker too. */
export class Animator {
  private constructor();
  /** `options` go to ONNX Runtime's `InferenceSession.create`. */
  static load(source: string | URL | Blob | ArrayBuffer | Uint8Array, options?: object): Promise<Animator>;
  readonly emotions: string[];
  /** Of the samples that a stream takes: 16,000. */
  readonly sampleRate: number;
  readonly fps: number;

  /** Every frame of a sound. A `Float32Array` is mono at `sampleRate`. Only a page can decode the others. */
  animate(sound: Blob | AudioBuffer | Float32Array, timeline?: Timeline, options?: { seed?: number }): Promise<Frame[]>;
  /** `seconds` is the sound's length, which only a timeline of names with no times needs. */
  stream(timeline?: Timeline, options?: { seed?: number; seconds?: number }): Stream;
  /** Frees the model's memory. */
  release(): Promise<void>;
}

/** Its frames are those of the whole sound, however that is cut into pieces. */
export interface Stream {
  /**
   * Takes the next mono samples, and resolves with the frames that are settled, perhaps none.
   * An `emotion` holds from the start of these samples, in place of the rest of the timeline.
   */
  push(samples: Float32Array, emotion?: string): Promise<Frame[]>;
  /** Ends the sound, and resolves with the frames that were held back for the look-ahead. */
  finish(): Promise<Frame[]>;
}

/** A face that plays sounds and follows a microphone, with no server. Each call ends the one before it. */
export class LocalHuman extends EventTarget {
  /** With `idle`, which is the default, it blinks and moves between sounds. */
  constructor(animator: Animator, options?: { seed?: number; idle?: boolean });
  /** The frame that is showing. */
  readonly frame: Frame | null;
  readonly context: AudioContext;
  /** All its sound passes through this, for a volume control or a recorder. */
  readonly output: GainNode;

  /** Plays a sound and moves the face with it. Without a timeline, it has the emotion of `feel`. */
  play(sound: Blob | AudioBuffer, timeline?: Timeline): Promise<{ interrupted: boolean }>;
  /** Moves the face with live sound, such as a microphone's, until its tracks stop. It plays nothing. */
  mirror(media: MediaStream): Promise<{ interrupted: boolean }>;
  /** Sets the emotion, such as "sad:0.6", of the idle face and of `mirror`. It throws for an unknown one. */
  feel(emotion: string): void;
  /** Stops playing or mirroring. The face eases on from the frame that was showing. */
  interrupt(): void;

  /** Poses an avatar in the page's scene, until the result is called. `body: false` moves only its head. */
  drive(avatar: Avatar, options?: { body?: boolean }): () => void;
  /** Draws the avatar in a glTF or VRM file, and resolves with its `Object3D`. */
  show(canvas: HTMLCanvasElement, source: string | URL | Blob): Promise<Avatar>;
  close(): void;

  addEventListener<Type extends "frame" | "error">(
    type: Type,
    listener: (event: Events[Type]) => void,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...args: Parameters<EventTarget["addEventListener"]>): void;
}
