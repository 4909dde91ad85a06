// Counts through nested loops, one iteration a step. Level 0 is the outermost. The innermost level
// counts in strides, of which the last may be partial.
module voxsmith_loop_nest #(
    parameter int Levels = 1,
    parameter int Width = 16,
    parameter int StrideBits = 1
) (
    input  logic                             clk_i,
    input  logic                             start_i,
    input  logic                             step_i,
    input  logic [    Levels-1:0][Width-1:0] count_i,
    input  logic [StrideBits-1:0]            stride_i,
    output logic [    Levels-1:0]            last_o,    // That level is in its last iteration.
    output logic [StrideBits-1:0]            covered_o  // How much of the stride this one covers.
);
  for (genvar level = 0; level < Levels; level++) begin : gen_level
    localparam logic [Levels-1:0] NotInner = Levels'((2 << level) - 1);

    logic [StrideBits-1:0] stride;
    logic [Width-1:0] left_q;
    logic last_q;

    assign stride = level == Levels - 1 ? stride_i : StrideBits'(1);

    always_ff @(posedge clk_i) begin
      if (start_i || (step_i && &(last_o | NotInner))) begin
        if (start_i || last_q) begin
          left_q <= count_i[level];
          last_q <= count_i[level] <= Width'(stride);
        end else begin
          left_q <= left_q - Width'(stride);
          last_q <= left_q <= Width'({stride, 1'b0});
        end
      end
    end
    assign last_o[level] = last_q;
  end

  assign covered_o = last_o[Levels-1] ? StrideBits'(gen_level[Levels-1].left_q) : stride_i;
endmodule
