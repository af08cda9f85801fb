"""Print the gcloud commands that put the terminal server on Cloud Run, privately.

Nothing runs without --run. The commands follow gcloud's reference pages; they have not been run
against Google Cloud.
"""

import argparse
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

SERVERS = Path(__file__).resolve().parent.parent
SERVICE = "mcp-terminal"
SECRET = f"{SERVICE}-token"
UPLOAD = "build-context"


@dataclass(frozen=True)
class Project:
    id: str
    number: str
    region: str

    @property
    def host(self) -> str:
        return f"{SERVICE}-{self.number}.{self.region}.run.app"

    @property
    def identity(self) -> str:
        return f"{SERVICE}@{self.id}.iam.gserviceaccount.com"


@dataclass(frozen=True)
class Step:
    purpose: str
    command: str
    stdin: str | None = None


def prepare(project: Project) -> list[Step]:
    apis = ("run", "cloudbuild", "artifactregistry", "secretmanager", "iam", "compute")
    builder = f"{project.number}-compute@developer.gserviceaccount.com"
    return [
        Step(
            "Switch on the services that the other commands use.",
            "services enable " + " ".join(f"{api}.googleapis.com" for api in apis),
        ),
        Step(
            "Make an identity for the server, with no rights.",
            f"iam service-accounts create {SERVICE}",
        ),
        Step(
            "Let the project's default account build images.",
            f"projects add-iam-policy-binding {project.id} --member=serviceAccount:{builder}"
            " --role=roles/run.builder --condition=None",
        ),
        Step(
            "Store a random token. It is given on standard input, and never printed.",
            f"secrets create {SECRET} --data-file=- --replication-policy=automatic",
            stdin=secrets.token_urlsafe(32),
        ),
        Step(
            "Let the server read that one secret.",
            f"secrets add-iam-policy-binding {SECRET} --member=serviceAccount:{project.identity}"
            " --role=roles/secretmanager.secretAccessor",
        ),
    ]


def deploy(project: Project) -> list[Step]:
    return [
        Step(
            f"Build, push and deploy. With --run, {UPLOAD} is made for you.",
            f"run deploy {SERVICE} --source={UPLOAD} --region={project.region}"
            f" --no-allow-unauthenticated --service-account={project.identity}"
            " --args=--transport=streamable-http,--stateless"
            f" --set-env-vars=HOST=0.0.0.0,ALLOWED_HOSTS={project.host}"
            f" --set-secrets=MCP_TOKEN={SECRET}:latest"
            " --startup-probe=httpGet.path=/health,periodSeconds=2,failureThreshold=30"
            " --min-instances=0 --max-instances=1",
        )
    ]


def tear_down(project: Project) -> list[Step]:
    bucket = f"run-sources-{project.id.replace('google', 'elgoog')}-{project.region}"  # as gcloud
    return [
        Step("Delete the service.", f"run services delete {SERVICE} --region={project.region}"),
        Step(
            "Delete its images.",
            f"artifacts packages delete {SERVICE} --repository=cloud-run-source-deploy"
            f" --location={project.region}",
        ),
        Step(
            "Delete the uploaded copies of its source.",
            f"storage rm gs://{bucket}/services/{SERVICE}/ --recursive",
        ),
        Step("Delete the token.", f"secrets delete {SECRET}"),
        Step("Delete the server's identity.", f"iam service-accounts delete {project.identity}"),
    ]


JOBS = {"prepare": prepare, "deploy": deploy, "tear-down": tear_down}


def arguments(step: Step, project: Project) -> list[str]:
    return [*step.command.split(), f"--project={project.id}"]


def printed(step: Step, project: Project) -> str:
    command = shlex.join(["gcloud", *arguments(step, project)])
    if len(command) > 100:
        command = command.replace(" --", " \\\n    --")
    return f"# {step.purpose}\n{command}\n"


def stage(folder: Path) -> None:
    """gcloud uploads a whole folder, so give it one with the Dockerfile and only what it copies."""
    dockerfile = SERVERS / "deploy" / "Dockerfile"
    for names in re.findall(r"^COPY (.+) \S+$", dockerfile.read_text("utf-8"), re.MULTILINE):
        for name in names.split():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(SERVERS / name, folder / name)
    shutil.copy(dockerfile, folder)


def run(steps: list[Step], project: Project) -> None:
    """Try every step, since one that was done by an earlier attempt fails and does no harm."""
    gcloud = shutil.which("gcloud") or sys.exit("Install gcloud, then run: gcloud auth login")
    failed = []
    with TemporaryDirectory() as folder:
        stage(Path(folder, UPLOAD))
        for step in steps:
            print(printed(step, project), flush=True)
            command = [gcloud, *arguments(step, project)]
            if subprocess.run(command, cwd=folder, input=step.stdin, text=True).returncode:
                failed.append(step.purpose)
    if failed:
        sys.exit("\n".join(["These steps failed, for the reasons that gcloud gave:", *failed]))


def shaped_like(example: str, pattern: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"{text!r} should look like {example}")
        return text

    return checked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("project_id", type=shaped_like("my-project", "[a-z][a-z0-9-]{5,29}"))
    parser.add_argument("project_number", type=shaped_like("123456789012", "[0-9]{1,20}"))
    region = shaped_like("us-central1", "[a-z]+-[a-z]+[0-9]+")
    parser.add_argument("--region", default="us-central1", type=region)
    parser.add_argument("--run", action="store_true", help="run the commands, at your expense")
    options = parser.parse_args()
    project = Project(options.project_id, options.project_number, options.region)
    steps = JOBS[options.job](project)
    if options.run:
        run(steps, project)
    else:
        print(*(printed(step, project) for step in steps), sep="\n")
    if options.job == "deploy":
        print(f"# Its endpoint: https://{project.host}/mcp")


if __name__ == "__main__":
    main()
