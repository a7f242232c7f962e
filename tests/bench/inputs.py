"""Makes the benchmark's inputs. Each is kept, and made again only if it is missing."""

import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CALLS = ["cuInit", "cuMemAlloc_v2", "cudaMalloc", "cudaFree", "cublasCreate_v2"]


def run(*words: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def wheel(work: Path, name: str, *specs: str) -> Path:
    folder = work / name
    if not folder.exists():
        run(sys.executable, "-m", "pip", "install", "-q", "--no-warn-conflicts", "--root-user-action=ignore", "--target", folder, *specs)
    return folder


def archive(work: Path, objects: int) -> Path:
    """Objects of 64 kB, each with 200 functions of its own and a few CUDA calls."""
    path = work / f"objects-{objects}.a"
    if path.exists():
        return path
    calls = "".join(f"int {name}(void);\n" for name in CALLS)
    body = "".join(
        f"int outside_{n}(void);\nint unit_XXXXXX_function_{n}(void) {{ return outside_{n}() + {CALLS[n % 5]}(); }}\n"
        for n in range(200)
    )
    (work / "unit.c").write_text(f"{calls}{body}const char unit_XXXXXX_data[16000] = {{1}};\n")
    run("cc", "-c", "-O1", "unit.c", folder=work)
    template, folder = (work / "unit.o").read_bytes(), work / "objects"
    folder.mkdir(exist_ok=True)
    names = [f"{number:06}.o" for number in range(objects)]
    for name in names:
        (folder / name).write_bytes(template.replace(b"XXXXXX", name[:6].encode()))
    run("ar", "rcs", path, *names, folder=folder)
    shutil.rmtree(folder)
    return path


def log(work: Path, mebibytes: int) -> Path:
    path = work / f"build-{mebibytes}.log"
    if not path.exists():
        line = "2026-01-01T10:00:00.0000000Z [ 12%] Building CUDA object src/CMakeFiles/gpu.dir/kernel_{}.cu.o\n"
        block = "".join(line.format(number) for number in range(10_800))
        with path.open("w") as file:
            file.writelines(block for _ in range(mebibytes))
            file.write("nvcc fatal   : Unsupported gpu architecture 'compute_35'\n")
    return path


def workspace(work: Path, crates: int) -> Path:
    """A program with a kernel that the `cc` crate compiles, and that many crates beside it."""
    root = work / f"workspace-{crates}"
    if root.exists():
        return root
    shutil.copytree(CHECKOUT / "fixtures/projects/link/driver-call", root, ignore=shutil.ignore_patterns("target"))
    (root / "Cargo.toml.in").rename(root / "Cargo.toml")
    script = root / "build.rs"
    script.write_text(script.read_text().replace("\n}", '\n    println!("cargo:rustc-link-lib=cuda");\n}'))
    with (root / "Cargo.toml").open("a") as manifest:
        manifest.write("\n[dependencies]\n")
        for name in (f"part{number}" for number in range(crates)):
            manifest.write(f'{name} = {{ path = "{name}" }}\n')
            (root / name / "src").mkdir(parents=True)
            (root / name / "Cargo.toml").write_text(f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n')
            (root / name / "src/lib.rs").write_text("pub fn answer() -> u32 {\n    42\n}\n")
    return root
