"""Debian's real slurmctld and slurmd, as a cluster of one node called gpu-1.

    with Slurm(directory, node, gres_lines) as slurm:
        slurm.run("sinfo")

Slurm's daemons cannot be told to listen on loopback alone, and here they ask for no credentials. So they and
their clients run in network and PID namespaces of their own, which end with the block.
"""

import os
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

from rigs.daemon import environment, wait_until
from rigs.guest import PATH
from rigs.tools import DMAREADY, SOURCE, missing

NAME = "gpu-1"
SCRIPTS = SOURCE / "deploy/slurm"
CONF = """ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
SlurmctldLogFile={0}/slurmctld.log
SlurmdLogFile={0}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
GresTypes=gpu
Prolog={0}/prolog
NodeName=gpu-1 NodeAddr=127.0.0.1 CPUs=8 {1}
PartitionName=all Nodes=gpu-1 Default=YES
"""


class Slurm:
    """`gres` is the node's Gres in slurm.conf, and `settings` are further lines for that file. In
    `gres_conf`, {dri} stands for the folder of the device files. The scripts
    `prolog` and `health-check` in the directory run the shipped ones on `node`, with a short patience."""

    def __init__(self, directory, node, gres, gres_conf, settings=""):
        self.directory = Path(directory)
        for name in ("state", "spool"):
            (self.directory / name).mkdir(parents=True)
        for index, gpu in enumerate(node.host.gpus):  # Slurm wants device files, and never opens them
            for name in (f"renderD{gpu.render_minor}", f"card{index}", f"nvidia{index}"):
                os.mknod(self.directory / name, stat.S_IFCHR, os.makedev(1, 3))
        self.env = {"SLURM_CONF": self.directory / "slurm.conf", "PATH": PATH}
        self.env["SLURM_CONF"].write_text(
            CONF.format(self.directory, gres and f"Gres={gres}") + settings + "\n"
        )
        (self.directory / "gres.conf").write_text(gres_conf.format(dri=self.directory) + "\n")
        self.script_env = self.env | {
            "PATH": f"{DMAREADY.parent}:{PATH}",
            "DMAREADY_STATE_DIR": node.state_dir,
            "DMAREADY_HOST_ROOT": node.host.root,
            "RUNTIME_DIRECTORY": self.directory,
            "SLURMD_NODENAME": NAME,
        }
        for script in ("prolog", "health-check"):
            self.wrap(script)

    def wrap(self, script, patience=1, trace=None, **env):
        """With `trace`, bash logs each command of the script to that file."""
        command = (
            f"bash -x {SCRIPTS / script} {patience} 2>{trace}" if trace else f"{SCRIPTS / script} {patience}"
        )
        exports = shlex.join(f"{name}={value}" for name, value in (self.script_env | env).items())
        draft = self.directory / "draft"
        draft.write_text(f"#!/bin/sh\nexport {exports}\nexec {command}\n")
        draft.chmod(0o755)
        draft.replace(self.directory / script)

    def __enter__(self):
        if not shutil.which("slurmd", path=PATH) or os.geteuid() != 0:
            missing("slurmd, and root to run it")
        isolated = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        # With loopback as its only address, a host resolves no name, not even a numeric one.
        start = "hostname localhost; ip link set lo up; ip address add 192.0.2.1/32 dev lo; echo; "
        start += f"slurmctld -D >/dev/null 2>&1 & slurmd -D -N {NAME} >/dev/null 2>&1 & wait"
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *isolated, "sh", "-ec", start],
            env=environment(self.env),
            stdout=subprocess.PIPE,
        )
        try:
            self.process.stdout.readline() or missing("the right to make namespaces, for Slurm")
            wait_until(self.is_up, 120, self.logs)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def is_up(self):
        assert "fatal:" not in self.logs(), self.logs()
        return self.state()[0] in ("idle", "drained")

    def logs(self):
        return "\n".join(log.read_text()[-3000:] for log in self.directory.glob("*.log"))

    def run(self, *command, check=True, env=None):
        inside = ["nsenter", f"--target={self.process.pid}", "--net", "--uts"]
        result = subprocess.run(
            [*inside, *map(str, command)],
            env=environment(self.env | (env or {})),
            cwd=self.directory,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert result.returncode == 0 or not check, result.stdout + result.stderr + self.logs()
        return result

    def state(self):
        """The node's state and the reason for it, such as ("idle", "none")."""
        state, _, reason = (
            self.run("sinfo", "-h", "--format=%T %E", check=False).stdout.strip().partition(" ")
        )
        return state, reason

    def starts(self, gres):
        """Submits a job, and tells whether it ran or was sent back to the queue."""
        mark = self.directory / "ran"
        mark.unlink(missing_ok=True)
        job = self.run("sbatch", "--parsable", f"--gres={gres}", f"--wrap=touch {mark}").stdout.strip()

        def settled():
            shown = self.run("scontrol", "show", "job", job).stdout
            return "JobState=COMPLETED" in shown or ("JobState=PENDING" in shown and "Restarts=1" in shown)

        wait_until(settled, 120, self.logs)
        self.run("scancel", job, check=False)
        return mark.exists()
