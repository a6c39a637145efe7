// The types of /v1/client.js. docs/live.md shows its use.

export type Manner = "listening" | "thinking" | "off";
export type State = "connecting" | "open" | "closed";

export interface Options {
  /** The server's address. By default it is the one that this module came from. */
  server?: string | URL;
  /** The server's token, or a function that is asked for it before each connection. */
  token?: string | (() => string | Promise<string>);
  /** What the face does when it has nothing to say. It is "listening" by default. */
  idle?: Manner;
  /** The shipped avatar whose voice speaks, and which `show` draws by default. */
  avatar?: "woman" | "man" | "head";
  /** More of the live socket's query, such as `{ head: 0.5, seed: 3 }`. */
  query?: Record<string, string | number>;
}

/** The face at one moment. Weights are from 0 to 1, and left is the character's own left. */
export interface Frame {
  /** Seconds from the start of the utterance, or of the idle spell. */
  time: number;
  isIdle: boolean;
  /** ARKit's 52 shapes, such as `jawOpen`. */
  weights: Record<string, number>;
  /** VRM's vowels, moods, blinks and looks. */
  presets: Record<string, number>;
  /** Oculus's 15 visemes. */
  visemes: Record<string, number>;
  /** In degrees. */
  head: [yaw: number, pitch: number, roll: number];
}

/** A word with its punctuation, or one Chinese character, in seconds from the utterance's start. */
export interface Word {
  word: string;
  start: number;
  end: number;
}

export interface Outcome {
  /** The words that had begun to play, which is what a chat's history should hold. */
  heard: string;
  interrupted: boolean;
}

export interface Events {
  /** A new frame is due. */
  frame: CustomEvent<Frame>;
  /** A word begins to play. */
  word: CustomEvent<Word>;
  state: CustomEvent<State>;
  /** A fault that belongs to no utterance, such as a wrong token or an unknown emotion. */
  error: CustomEvent<Error>;
  /** Text was spoken, but perhaps not as it was meant, as with a misspelt tag. */
  warning: CustomEvent<string>;
}

/** A three.js `Object3D`, or a `VRM` of `@pixiv/three-vrm`. */
export type Avatar = { isObject3D: true } | { humanoid: object };

/**
 * A face that speaks through an emoanim server. It connects at once, and again whenever the
 * connection is lost. Utterances play in the order of their calls. Each promise settles once its
 * utterance has played or was interrupted, and is rejected if any of it was refused or lost.
 */
export class DigitalHuman extends EventTarget {
  constructor(options?: Options);
  readonly state: State;
  /** The model's emotions, once it has connected. */
  readonly emotions: string[];
  /** The frame that is showing. */
  readonly frame: Frame | null;
  readonly context: AudioContext;
  /** All its sound passes through this, for a volume control or a recorder. */
  readonly output: GainNode;

  /** Speaks text with tags such as "[happy]". While it waits for pieces, the face thinks. */
  say(text: string | Iterable<string> | AsyncIterable<string> | ReadableStream<string>): Promise<Outcome>;
  /** Plays a sound of the page's own, and moves the face with it. */
  play(sound: Blob | AudioBuffer): Promise<Outcome>;
  /** Moves the face with live sound, such as a microphone's, until its tracks stop. It plays nothing. */
  mirror(media: MediaStream): Promise<Outcome>;
  /** Stops the sound and drops what waits. The face eases on from the frame that was showing. */
  interrupt(): void;
  /** Sets the emotion, such as "sad:0.6", of the listening face and of speech before its first tag. */
  feel(emotion: string): void;
  /** Acts a cue, such as "nod" or "look left 2s". */
  cue(cue: string): void;
  idle(manner: Manner): void;

  /** Poses an avatar in the page's scene, until the result is called. `body: false` moves only its head. */
  drive(avatar: Avatar, options?: { body?: boolean }): () => void;
  /** Draws the host, a shipped avatar by its name, or a glTF or VRM file, and resolves with its `Object3D`. */
  show(canvas: HTMLCanvasElement, source?: string | URL | Blob): Promise<Avatar>;
  close(): void;

  addEventListener<Type extends keyof Events>(
    type: Type,
    listener: (event: Events[Type]) => void,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...args: Parameters<EventTarget["addEventListener"]>): void;
}

/** Joins words as they were written: with spaces, except beside Chinese. */
export function caption(words: Word[]): string;
