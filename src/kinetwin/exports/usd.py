"""`model.usdz`, with UsdPhysics."""

import os
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from pxr import Gf, Kind, Sdf, Tf, Usd, UsdGeom, UsdPhysics, UsdShade
from scipy.spatial.transform import Rotation

from kinetwin.exports.links import Attachment, Link, identifiers
from kinetwin.geometry.rigid import frame_around
from kinetwin.model.twin import Twin
from kinetwin.surfaces.images import jpeg

_ROOT = Sdf.Path("/twin")
_CONTACT_FRICTION = 0.6
_FIXED_DATE = 1e9  # a ZIP records its files' dates, and equal twins should be equal files


def usdz(twin: Twin, links: list[Link]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, "model.usdc")]
        stage = _stage(twin, links)  # its layer lives only as long as this name
        try:
            stage.GetRootLayer().Export(str(files[0]))
        except Tf.ErrorException:
            raise _no_room() from None
        for link in links:
            assert link.mesh.texture
            files.append(Path(scratch, f"{link.stem}.jpg"))
            files[-1].write_bytes(jpeg(link.mesh.texture.image))
        with Sdf.ZipFileWriter.CreateNew(os.fspath(Path(scratch, "model.usdz"))) as package:
            for file in files:
                os.utime(file, (_FIXED_DATE, _FIXED_DATE))
                package.AddFile(str(file), file.name)
        if not zipfile.is_zipfile(Path(scratch, "model.usdz")):  # the writer reports no failure of its own
            raise _no_room()
        return Path(scratch, "model.usdz").read_bytes()


def _no_room() -> OSError:
    return OSError(f"model.usdz cannot be put together in {tempfile.gettempdir()}. The disk may be full")


def _stage(twin: Twin, links: list[Link]) -> Usd.Stage:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    root = UsdGeom.Xform.Define(stage, _ROOT).GetPrim()
    stage.SetDefaultPrim(root)
    Usd.ModelAPI(root).SetKind(Kind.Tokens.component)
    joints, materials = (
        UsdGeom.Scope.Define(stage, _ROOT.AppendChild(name)).GetPath() for name in ("joints", "materials")
    )

    contact = UsdShade.Material.Define(stage, materials.AppendChild("contact"))
    physics = UsdPhysics.MaterialAPI.Apply(contact.GetPrim())
    physics.CreateStaticFrictionAttr(_CONTACT_FRICTION)
    physics.CreateDynamicFrictionAttr(_CONTACT_FRICTION)
    for link in links:
        _add_link(stage, link, _textured_material(stage, materials.AppendChild(f"{link.name}_look"), link), contact)

    attached = [(link, link.attachment) for link in links if link.attachment]
    *names, anchor_name = identifiers([*(attachment.joint.name for _, attachment in attached), "anchor"])
    for name, (link, attachment) in zip(names, attached, strict=True):
        _add_joint(stage, joints.AppendChild(name), link, attachment)
    base = _ROOT.AppendChild(links[0].name)
    if not twin.simulation.free_base:
        UsdPhysics.FixedJoint.Define(stage, joints.AppendChild(anchor_name)).CreateBody1Rel().AddTarget(base)
    UsdPhysics.ArticulationRootAPI.Apply(stage.GetPrimAtPath(base if twin.simulation.free_base else _ROOT))
    return stage


def _add_link(stage: Usd.Stage, link: Link, look: UsdShade.Material, contact: UsdShade.Material) -> None:
    """Links are siblings, since older readers refuse a rigid body inside another."""
    body = UsdGeom.Xform.Define(stage, _ROOT.AppendChild(link.name))
    body.AddTranslateOp().Set(Gf.Vec3d(*link.origin.tolist()))
    body.GetPrim().SetDisplayName(link.label)
    UsdPhysics.RigidBodyAPI.Apply(body.GetPrim())
    mass, (moments, axes) = UsdPhysics.MassAPI.Apply(body.GetPrim()), np.linalg.eigh(link.inertial.inertia)
    mass.CreateMassAttr(link.inertial.mass_kg)
    mass.CreateCenterOfMassAttr(Gf.Vec3f(*link.inertial.centre.tolist()))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments.tolist()))
    mass.CreatePrincipalAxesAttr(_quaternion(axes * np.linalg.det(axes)))

    assert link.mesh.texture
    visual = _mesh(stage, body.GetPath().AppendChild("visual"), link.mesh.vertices, link.mesh.faces)
    visual.CreateNormalsAttr(link.mesh.corner_normals().reshape(-1, 3))
    visual.SetNormalsInterpolation(UsdGeom.Tokens.faceVarying)
    st = UsdGeom.PrimvarsAPI(visual).CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, UsdGeom.Tokens.faceVarying)
    st.Set(link.mesh.texture.uv.reshape(-1, 2) * [1, -1] + [0, 1])
    UsdShade.MaterialBindingAPI.Apply(visual.GetPrim()).Bind(look)
    for index, hull in enumerate(link.hulls):
        piece = _mesh(stage, body.GetPath().AppendChild(f"collision_{index}"), hull.vertices, hull.faces)
        piece.CreatePurposeAttr(UsdGeom.Tokens.guide)
        UsdPhysics.CollisionAPI.Apply(piece.GetPrim())
        UsdPhysics.MeshCollisionAPI.Apply(piece.GetPrim()).CreateApproximationAttr(UsdPhysics.Tokens.convexHull)
        UsdShade.MaterialBindingAPI.Apply(piece.GetPrim()).Bind(contact, materialPurpose="physics")


def _mesh(stage: Usd.Stage, path: Sdf.Path, vertices: np.ndarray, faces: np.ndarray) -> UsdGeom.Mesh:
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(vertices)
    mesh.CreateFaceVertexCountsAttr([3] * len(faces))
    mesh.CreateFaceVertexIndicesAttr(faces.ravel().tolist())
    mesh.CreateExtentAttr(np.array([vertices.min(0), vertices.max(0)]))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    return mesh


def _textured_material(stage: Usd.Stage, path: Sdf.Path, link: Link) -> UsdShade.Material:
    material, types = UsdShade.Material.Define(stage, path), Sdf.ValueTypeNames
    reader, texture, surface = (
        UsdShade.Shader.Define(stage, path.AppendChild(name)) for name in ("st", "texture", "surface")
    )
    reader.CreateIdAttr("UsdPrimvarReader_float2")
    reader.CreateInput("varname", types.String).Set("st")
    texture.CreateIdAttr("UsdUVTexture")
    texture.CreateInput("file", types.Asset).Set(f"./{link.stem}.jpg")
    texture.CreateInput("st", types.Float2).ConnectToSource(reader.CreateOutput("result", types.Float2))
    surface.CreateIdAttr("UsdPreviewSurface")
    surface.CreateInput("roughness", types.Float).Set(0.9)
    surface.CreateInput("diffuseColor", types.Color3f).ConnectToSource(texture.CreateOutput("rgb", types.Float3))
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", types.Token))
    return material


def _add_joint(stage: Usd.Stage, path: Sdf.Path, link: Link, attachment: Attachment) -> None:
    joint, dynamics = attachment.joint, attachment.dynamics
    is_hinge = joint.type == "revolute"
    kind, per_unit = ("angular", float(np.degrees(1))) if is_hinge else ("linear", 1.0)
    prim = (UsdPhysics.RevoluteJoint if is_hinge else UsdPhysics.PrismaticJoint).Define(stage, path)
    prim.CreateBody0Rel().AddTarget(_ROOT.AppendChild(attachment.parent.name))
    prim.CreateBody1Rel().AddTarget(_ROOT.AppendChild(link.name))
    prim.CreateAxisAttr(UsdPhysics.Tokens.z)
    turn = _quaternion(frame_around(np.array(joint.axis)).T)
    prim.CreateLocalPos0Attr(Gf.Vec3f(*attachment.offset.tolist()))
    prim.CreateLocalRot0Attr(turn)
    prim.CreateLocalRot1Attr(turn)
    prim.CreateLowerLimitAttr(per_unit * joint.lower)
    prim.CreateUpperLimitAttr(per_unit * joint.upper)
    drive = UsdPhysics.DriveAPI.Apply(prim.GetPrim(), kind)
    drive.CreateDampingAttr(dynamics.damping / per_unit)
    drive.CreateMaxForceAttr(dynamics.effort)
    # UsdPhysics itself has no joint friction.
    prim.GetPrim().AddAppliedSchema(f"PhysxJointAxisAPI:{kind}")
    for name in "staticFrictionEffort", "dynamicFrictionEffort":
        attribute = prim.GetPrim().CreateAttribute(
            f"physxJointAxis:{kind}:{name}", Sdf.ValueTypeNames.Float, custom=False
        )
        attribute.Set(dynamics.friction)


def _quaternion(R: np.ndarray) -> Gf.Quatf:
    return Gf.Quatf(*Rotation.from_matrix(R).as_quat(scalar_first=True).tolist())
