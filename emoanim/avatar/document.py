"""The parts of a glTF document that we read, with their types. Other keys are ignored."""

from typing import Annotated, Any, Literal

import msgspec

Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]
Factor = Annotated[float, msgspec.Meta(ge=0, le=1e3)]
_Vector = tuple[Number, Number, Number]


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    pass


def _empty(kind: type) -> Any:
    return msgspec.field(default_factory=kind)


class _Fallback(_Part, frozen=True):
    fallback: bool = False


class Buffer(_Part, frozen=True):
    byte_length: Index
    uri: str | None = None
    extensions: dict[str, _Fallback] = _empty(dict)


class Region(_Part, frozen=True):
    buffer: Index
    byte_length: Index
    byte_offset: Index = 0
    byte_stride: Index = 0


class Meshopt(Region, frozen=True):
    count: Index = 0
    mode: Literal["ATTRIBUTES", "TRIANGLES", "INDICES"] = "ATTRIBUTES"
    filter: Literal["NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR"] = "NONE"


class _ViewExtensions(_Part, frozen=True):
    ext: Meshopt | None = msgspec.field(default=None, name="EXT_meshopt_compression")
    khr: Meshopt | None = msgspec.field(default=None, name="KHR_meshopt_compression")


class BufferView(Region, frozen=True):
    extensions: _ViewExtensions = _ViewExtensions()


class Stretch(_Part, frozen=True):
    buffer_view: Index
    byte_offset: Index = 0
    component_type: Literal[5121, 5123, 5125] = 5125


class Sparse(_Part, frozen=True):
    count: Index
    indices: Stretch
    values: Stretch


class Accessor(_Part, frozen=True):
    component_type: Literal[5120, 5121, 5122, 5123, 5125, 5126]
    count: Index
    type: Literal["SCALAR", "VEC2", "VEC3", "VEC4", "MAT2", "MAT3", "MAT4"]
    buffer_view: Index | None = None
    byte_offset: Index = 0
    normalized: bool = False
    name: str = ""
    sparse: Sparse | None = None
    min: tuple[float, ...] = (-1,)
    max: tuple[float, ...] = (1,)


class Picture(_Part, frozen=True):
    uri: str | None = None
    buffer_view: Index | None = None


class _Source(_Part, frozen=True):
    source: Index | None = None


class _TextureExtensions(_Part, frozen=True):
    webp: _Source = msgspec.field(default=_Source(), name="EXT_texture_webp")
    ktx2: _Source = msgspec.field(default=_Source(), name="KHR_texture_basisu")


class Texture(_Source, frozen=True):
    extensions: _TextureExtensions = _TextureExtensions()


class TextureTransform(_Part, frozen=True):
    offset: tuple[Number, Number] = (0, 0)
    rotation: Number = 0
    scale: tuple[Number, Number] = (1, 1)
    tex_coord: Index | None = None  # In place of the texture's own.


class _UseExtensions(_Part, frozen=True):
    transform: TextureTransform = msgspec.field(
        default=TextureTransform(), name="KHR_texture_transform"
    )


class TextureUse(_Part, frozen=True):
    index: Index
    tex_coord: Index = 0
    extensions: _UseExtensions = _UseExtensions()


class _Surface(_Part, frozen=True):
    base_color_factor: tuple[Factor, Factor, Factor, Factor] = (1, 1, 1, 1)
    base_color_texture: TextureUse | None = None


class Material(_Part, frozen=True):
    name: str = ""
    pbr_metallic_roughness: _Surface = _Surface()
    alpha_mode: Literal["OPAQUE", "MASK", "BLEND"] = "OPAQUE"
    alpha_cutoff: Factor = 0.5
    double_sided: bool = False
    extensions: dict[str, Any] = _empty(dict)


class Draco(_Part, frozen=True):
    buffer_view: Index
    attributes: dict[str, Index]


class _PrimitiveExtensions(_Part, frozen=True):
    draco: Draco | None = msgspec.field(default=None, name="KHR_draco_mesh_compression")


class Primitive(_Part, frozen=True):
    attributes: dict[str, Index]
    indices: Index | None = None
    material: Index | None = None
    mode: Index = 4
    targets: tuple[dict[str, Index], ...] = ()
    extensions: _PrimitiveExtensions = _PrimitiveExtensions()
    extras: Any = None


class Mesh(_Part, frozen=True):
    primitives: Annotated[tuple[Primitive, ...], msgspec.Meta(min_length=1)]
    name: str = ""
    weights: tuple[Number, ...] = ()
    extras: Any = None


class Node(_Part, frozen=True):
    name: str = ""
    children: tuple[Index, ...] = ()
    mesh: Index | None = None
    skin: Index | None = None
    weights: tuple[Number, ...] = ()
    matrix: Annotated[tuple[Number, ...], msgspec.Meta(min_length=16, max_length=16)] | None = None
    translation: _Vector = (0, 0, 0)
    rotation: tuple[Number, Number, Number, Number] = (0, 0, 0, 1)
    scale: _Vector = (1, 1, 1)


class Skin(_Part, frozen=True):
    joints: tuple[Index, ...]
    inverse_bind_matrices: Index | None = None


class Scene(_Part, frozen=True):
    nodes: tuple[Index, ...] = ()


class _Bind0(_Part, frozen=True):
    # Some exporters write -1 for a bind that was deleted.
    mesh: int = -1
    index: int = -1
    weight: Number = 100


class _Group0(_Part, frozen=True):
    name: str = ""
    preset_name: str = "unknown"
    binds: tuple[_Bind0, ...] = ()
    is_binary: bool = False


class _Master0(_Part, frozen=True):
    blend_shape_groups: tuple[_Group0, ...] = ()


class _Bone(_Part, frozen=True):
    bone: str = ""
    node: int = -1


class _Humanoid0(_Part, frozen=True):
    human_bones: tuple[_Bone, ...] = ()


class _Range0(_Part, frozen=True):
    y_range: Number = 10


class _FirstPerson0(_Part, frozen=True):
    look_at_horizontal_outer: _Range0 = _Range0()


class _Vrm0(_Part, frozen=True):
    first_person: _FirstPerson0 = _FirstPerson0()
    humanoid: _Humanoid0 = _Humanoid0()
    blend_shape_master: _Master0 = _Master0()


class _Bind1(_Part, frozen=True):
    node: Index
    index: Index
    weight: Number = 1


class _Expression1(_Part, frozen=True):
    morph_target_binds: tuple[_Bind1, ...] = ()
    is_binary: bool = False
    override_mouth: str = "none"
    override_blink: str = "none"
    override_look_at: str = "none"


class _Expressions1(_Part, frozen=True):
    preset: dict[str, _Expression1] = _empty(dict)
    custom: dict[str, _Expression1] = _empty(dict)


class _Humanoid1(_Part, frozen=True):
    human_bones: dict[str, _Bone] = _empty(dict)


class _Range1(_Part, frozen=True):
    output_scale: Number = 10


class _LookAt1(_Part, frozen=True):
    range_map_horizontal_outer: _Range1 = _Range1()


class _Vrm1(_Part, frozen=True):
    look_at: _LookAt1 = _LookAt1()
    humanoid: _Humanoid1 = _empty(_Humanoid1)
    expressions: _Expressions1 = _empty(_Expressions1)


class _Extensions(_Part, frozen=True):
    vrm0: _Vrm0 | None = msgspec.field(default=None, name="VRM")
    vrm1: _Vrm1 | None = msgspec.field(default=None, name="VRMC_vrm")


class _Asset(_Part, frozen=True):
    version: Annotated[str, msgspec.Meta(pattern=r"^2\.")]


class Document(_Part, frozen=True):
    asset: _Asset
    buffers: tuple[Buffer, ...] = ()
    buffer_views: tuple[BufferView, ...] = ()
    accessors: tuple[Accessor, ...] = ()
    images: tuple[Picture, ...] = ()
    textures: tuple[Texture, ...] = ()
    materials: tuple[Material, ...] = ()
    meshes: tuple[Mesh, ...] = ()
    nodes: Annotated[tuple[Node, ...], msgspec.Meta(max_length=20_000)] = ()
    skins: tuple[Skin, ...] = ()
    scenes: tuple[Scene, ...] = ()
    scene: Index = 0
    animations: tuple[dict[str, Any], ...] = ()
    extensions: _Extensions = _Extensions()
    extensions_used: tuple[str, ...] = ()
    extensions_required: tuple[str, ...] = ()
