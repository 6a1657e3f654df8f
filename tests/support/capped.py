"""Running `cst report` on input that it has to refuse, with little memory and CPU time."""
from . import need_program


def refusal(user, *arguments, memory_mib=256, cpu_seconds=5, status=125, **options):
    """Gives the message. The cap is on address space, so it covers the libraries too."""
    return user.run(need_program("prlimit"), f"--as={memory_mib << 20}", f"--cpu={cpu_seconds}",
                    user.bin / "cst", "report", *arguments, status=status, **options).stderr
