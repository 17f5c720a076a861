"""How twins behave in MuJoCo and PyBullet, with default settings: python benchmarks/simulators.py TWIN ...

`kinetwin check` runs on both model.xml and model.urdf. PyBullet then rests the URDF for 2 s in each state.
"""

import sys
from pathlib import Path

import numpy as np
import pybullet

import kinetwin


def pybullet_drifts(folder: Path, twin: kinetwin.Twin) -> dict[str, float]:
    pybullet.resetSimulation()
    pybullet.setGravity(0, 0, -9.81)
    body = pybullet.loadURDF(str(folder / "model.urdf"), useFixedBase=True)
    names = [pybullet.getJointInfo(body, index)[1].decode() for index in range(pybullet.getNumJoints(body))]
    drifts = dict.fromkeys(names, 0.0)
    for state in twin.states:
        for index, name in enumerate(names):
            pybullet.resetJointState(body, index, state[name])
        for _ in range(480):
            pybullet.stepSimulation()
        for index, name in enumerate(names):
            drifts[name] = max(drifts[name], abs(pybullet.getJointState(body, index)[0] - state[name]))
    return drifts


pybullet.connect(pybullet.DIRECT)
for folder in map(Path, sys.argv[1:]):
    twin, checks = kinetwin.load_twin(folder), [kinetwin.check(folder, name) for name in ("model.xml", "model.urdf")]
    joints, in_pybullet = [joint for check in checks for joint in check.joints], pybullet_drifts(folder, twin)
    drifts = {"revolute": 0.0, "prismatic": 0.0}
    for joint in joints:
        drifts[joint.type] = max(drifts[joint.type], joint.drift, in_pybullet[joint.name])
    print(
        f"{folder.name:24}{'passes' if all(check.passes for check in checks) else 'FAILS':8}"
        f"drift {np.degrees(drifts['revolute']):.3f}° {1000 * drifts['prismatic']:.3f} mm, "
        f"driven through {min(joint.reach for joint in joints):.0%}, "
        f"penetration {1000 * max(one.penetration_m for one in (*joints, *checks)):.1f} mm, "
        f"{sum(joint.needs_others_open for joint in checks[0].joints)} behind another part, "
        f"{sum(map(len, twin.hulls.values()))} pieces",
        flush=True,
    )
