// From a frame to the controls of an avatar that the server has measured. It follows Rig.controls in
// avatar/rig.py, so that the studio's preview is what an export would show.

const clamp = (value) => Math.min(Math.max(value, 0), 1);
export const dot = (first, second) => first.reduce((sum, value, row) => sum + value * second[row], 0);

/** `values` are a frame's weights, presets and consonants, in that order. */
export function controlsOf(values, rig) {
  let controls = values.map((value, row) => value * rig.gains[row]);
  if (rig.lips) controls = withFittedLips(controls, rig.lips);
  const snap = () => rig.binary.forEach((row) => (controls[row] = Number(controls[row] > 0.5)));
  snap();
  for (const { yielding, by, blocking } of rig.overrides) {
    const taken = by.reduce((sum, row) => sum + controls[row], 0) + blocking.some((row) => controls[row] > 0);
    for (const row of yielding) controls[row] *= clamp(1 - taken);
  }
  const room = [...rig.room];
  for (const isMood of [true, false]) {
    const own = () => controls.map((value, row) => (rig.isMood[row] === isMood ? value : 0));
    const fits = rig.shared.map((binds, target) => clamp(room[target] / Math.max(dot(own(), binds), 1e-9)));
    const fitOf = (row) => Math.min(1, ...fits.filter((_, target) => rig.shared[target][row] > 0));
    controls = controls.map((value, row) => (rig.isMood[row] === isMood ? value * fitOf(row) : value));
    rig.shared.forEach((binds, target) => (room[target] -= dot(own(), binds)));
  }
  snap();
  return controls;
}

function withFittedLips(controls, lips) {
  const usual = dot(controls, lips.usual);
  const wanted = Math.max(Math.min(usual, 2 * (usual - lips.shut)), lips.pressed);
  const changes = [
    controls.map((value, row) => -value * lips.openers[row]),
    controls.map((value, row) => Math.max(lips.closers[row] - value, 0)),
    controls.map((value, row) => -value * lips.smiles[row]),
    controls.map((value, row) => Math.max(lips.jaw[row] - value, 0)),
  ];
  for (const change of changes) {
    const effect = dot(change, lips.gaps);
    const step = Math.abs(effect) > 1e-6 ? clamp((wanted - lips.rest - dot(controls, lips.gaps)) / effect) : 0;
    controls = controls.map((value, row) => value + step * change[row]);
  }
  return controls;
}
