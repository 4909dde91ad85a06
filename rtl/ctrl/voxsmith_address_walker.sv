// Follows a voxsmith_loop_nest with base + index . steps, by additions alone: each level remembers
// the address at which its present iteration began.
module voxsmith_address_walker #(
    parameter int Levels = 1,
    parameter int Width  = 20
) (
    input  logic                         clk_i,
    input  logic                         start_i,
    input  logic                         step_i,
    input  logic [Levels-1:0]            last_i,
    input  logic [ Width-1:0]            base_i,
    input  logic [Levels-1:0][Width-1:0] steps_i,
    output logic [ Width-1:0]            address_o
);
  logic [Width-1:0] origins[Levels];
  logic [Width-1:0] origin, step;

  // The innermost level that has iterations left is the one to move.
  always_comb begin
    origin = origins[0];
    step   = steps_i[0];
    for (int level = 1; level < Levels; level++) begin
      if (!last_i[level]) begin
        origin = origins[level];
        step   = steps_i[level];
      end
    end
  end

  for (genvar level = 0; level < Levels; level++) begin : gen_level
    localparam logic [Levels-1:0] NotInner = Levels'((2 << level) - 1);

    logic [Width-1:0] origin_q;

    always_ff @(posedge clk_i) begin
      if (start_i || (step_i && &(last_i | NotInner))) begin
        origin_q <= start_i ? base_i : origin + step;
      end
    end
    assign origins[level] = origin_q;
  end

  assign address_o = origins[Levels-1];
endmodule
