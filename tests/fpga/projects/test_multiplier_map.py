"""The ULX3S moves its multipliers' operands. Yosys proves that the products stay the same."""

import subprocess

import pytest

from support.simulated_board import ROOT

MAP = ROOT / "systems/ulx3s/multiplier_map.v"

PROOF = """
read_verilog product.v
wreduce
copy product mapped
techmap -map {map} mapped
select -assert-count {mapped} mapped/t:$__MUL18X18
chtype -map $__MUL18X18 $mul
opt -fine
miter -equiv -flatten -make_assert product mapped both
sat -verify -prove-asserts -set in_a {a} both
"""


@pytest.mark.parametrize(
    ("sign", "a_bits", "b_bits", "y_bits", "mapped"),
    [
        ("signed", 8, 8, 16, 1),
        ("signed", 9, 8, 24, 1),
        ("signed", 18, 9, 20, 1),
        ("signed", 19, 8, 27, 0),
        ("", 8, 8, 16, 0),
    ],
)
def test_a_product_is_unchanged(tmp_path, sign, a_bits, b_bits, y_bits, mapped):
    (tmp_path / "product.v").write_text(
        f"module product(input {sign} [{a_bits - 1}:0] a, input {sign} [{b_bits - 1}:0] b,"
        f" output {sign} [{y_bits - 1}:0] y); assign y = a * b; endmodule"
    )
    # One operand is fixed, as SAT solvers are slow on a product of two free ones.
    ends = ["1".ljust(a_bits, "0"), "0".ljust(a_bits, "1"), "1" * a_bits, ("10" * a_bits)[:a_bits]]
    for bits in ends:
        script = PROOF.format(map=MAP, mapped=mapped, a=f"{a_bits}'b{bits}")
        (tmp_path / "proof.ys").write_text(script)
        subprocess.run(["yosys", "-q", "proof.ys"], cwd=tmp_path, check=True)
