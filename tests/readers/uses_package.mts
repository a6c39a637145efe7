// Compiled, and never run, to check the npm package's types and exports.
import { Animator, type Frame, LocalHuman } from "emoanim";
import { DigitalHuman } from "emoanim/client";

const animator = await Animator.load("face.onnx");
const frames: Frame[] = await animator.stream([{ start: 0, end: 1, emotion: "sad" }]).push(new Float32Array(320));
const human = new LocalHuman(animator, { seed: frames.length });
human.addEventListener("frame", ({ detail }) => detail.weights.jawOpen + detail.head[2]);
const { interrupted } = await human.play(new Blob(), "0-1 happy");
new DigitalHuman({ idle: interrupted ? "off" : "listening" });
// @ts-expect-error
human.say("Only a server speaks.");
