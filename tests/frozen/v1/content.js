// What the files of this folder hold. Like them, it never changes.

export const GAME = 'frozen-v1';
export const VERSION = 7;
export const META = { day: 12, place: 'Åsgård' };
export const thumbnail = () => new Blob([Uint8Array.of(137, 80, 78, 71)], { type: 'image/png' });

/** Every kind of section. The hints that it was saved with gave it every codec and filter. */
export function everyKind() {
  const numbers = [
    Int8Array,
    Uint8ClampedArray,
    Int16Array,
    Uint16Array,
    Int32Array,
    Uint32Array,
    Float32Array,
    Float64Array,
  ];
  return {
    ...Object.fromEntries(numbers.map((Type) => [Type.name, Type.of(1, -2, 3.5)])),
    BigInt64Array: BigInt64Array.of(-1n),
    BigUint64Array: BigUint64Array.of(2n ** 63n),
    ArrayBuffer: Uint8Array.of(1, 2, 3).buffer,
    DataView: new DataView(Uint8Array.of(4, 5).buffer),
    Blob: new Blob(['<svg/>'], { type: 'image/svg+xml' }),
    empty: new Uint8Array(),
    text: `\ufeff${'naïve 🎲 '.repeat(200)}`,
    'lone \ud800': 'half \udc00',
    ['__proto__']: null,
    object: {
      numbers: [0, -1, 2 ** 40, 0.1, NaN, -Infinity, 10n ** 30n],
      missing: undefined,
      when: new Date(Date.UTC(1969, 6, 20)),
      map: new Map([[{ x: 1 }, new Set(['a'])]]),
      nested: Float32Array.of(0.5),
      odd: { ['__proto__']: 1, 'half \ud83c': '\ufeffmark' },
      rows: [1, 2, 3].map((id) => ({ id, alive: id > 1 })),
    },
    counter: Uint32Array.from({ length: 6000 }, (_, index) => index * 7),
    flags: Uint32Array.from({ length: 3000 }, (_, index) =>
      (Math.imul(index, index * 2654435761) >>> 13) % 5 === 0 ? 0x01000003 : 0x01000000,
    ),
  };
}

/** The slot "world" in the given generation: a save, then an update of one region in each of the others. */
export function world(generation) {
  const region = (index) =>
    Uint16Array.from({ length: 20_000 }, (_, at) => (at >> 9) + index + (index < generation ? 100 : 0));
  return Object.fromEntries(Array.from({ length: 6 }, (_, index) => [`region-${index}`, region(index)]));
}

/** The slot "pieces", which does not compress, and so is a pack of two values. */
export function pieces() {
  let state = 1;
  return {
    noise: Uint8Array.from(
      { length: 60_100 },
      () => (state = (Math.imul(state, 1664525) + 1013904223) | 0) >>> 24,
    ),
  };
}

/** Generation 5 of "world", which lost a conflict. */
export const LOSER = { note: 'from a stale tab' };
