// A Yosys techmap rule that puts each signed operand at the top of the multiplier's 18 bits. At
// the bottom, its sign would have to be routed to every spare input.
(* techmap_celltype = "$mul" *)
module voxsmith_top_aligned_multiplier #(
    parameter A_SIGNED = 0,
    parameter B_SIGNED = 0,
    parameter A_WIDTH  = 1,
    parameter B_WIDTH  = 1,
    parameter Y_WIDTH  = 1
) (
    input  [A_WIDTH-1:0] A,
    input  [B_WIDTH-1:0] B,
    output [Y_WIDTH-1:0] Y
);
  wire _TECHMAP_FAIL_ = !A_SIGNED || !B_SIGNED || A_WIDTH < 8 || A_WIDTH > 18 || B_WIDTH < 8 ||
      B_WIDTH > 18;

  wire [17:0] a = A << (18 - A_WIDTH);
  wire [17:0] b = B << (18 - B_WIDTH);
  wire signed [35:0] product;

  \$__MUL18X18 #(
      .A_SIGNED(1),
      .B_SIGNED(1),
      .A_WIDTH (18),
      .B_WIDTH (18),
      .Y_WIDTH (36)
  ) _TECHMAP_REPLACE_ (
      .A(a),
      .B(b),
      .Y(product)
  );
  assign Y = product >>> (36 - A_WIDTH - B_WIDTH);
endmodule
