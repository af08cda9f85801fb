import json

import pytest

from browser import chromium_page, jupyter_lab, open_lesson, run_all
from workbook import ports


@pytest.mark.slow
def test_run_all_in_a_browser_has_an_agent_create_a_file(tmp_path):
    folder = tmp_path / "my cöurse"
    with jupyter_lab(folder, tmp_path) as address, chromium_page() as page:
        assert "/notebooks/00_start_here.ipynb" in address
        open_lesson(page, address, "03_first_client")
        cells = run_all(page)
        kernels = [json.loads(file.read_bytes()) for file in tmp_path.rglob("kernel-*.json")]
    assert kernels and all(kernel["shell_port"] in ports.RANGE for kernel in kernels)
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert all(cell["execution_count"] for cell in cells)
    assert [output for output in outputs if output["output_type"] == "error"] == []
    diagrams = [str(output.get("data", {}).get("text/html")) for output in outputs]
    assert any("tools/call" in html and "adk.txt" in html for html in diagrams)
    created = folder / "work" / "03_first_client" / "scratch" / "workspace" / "adk.txt"
    assert created.read_text() == "Hello from ADK\n"


@pytest.mark.slow
def test_run_all_goes_on_past_an_intended_error(tmp_path):
    with jupyter_lab(tmp_path / "course", tmp_path) as address, chromium_page() as page:
        open_lesson(page, address, "00_start_here")
        cells = run_all(page)
    assert any(output["output_type"] == "error" for cell in cells for output in cell["outputs"])
    assert all(cell["execution_count"] for cell in cells)
