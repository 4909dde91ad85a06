// One 32-bit half of a bank of the activation buffer. Port A reads, and port B reads or writes.
// Data follows its row by two cycles. Reading a row while it is written gives arbitrary data.
module voxsmith_bank_ram
  import voxsmith_config_pkg::*;
  import voxsmith_pkg::*;
(
    input  logic  clk_i,
    input  row_t  a_row_i,
    output half_t a_data_o,
    input  logic  b_enable_i,
    input  logic  b_write_i,
    input  row_t  b_row_i,
    input  half_t b_data_i,
    output half_t b_data_o
);
  if (BufferInUram) begin : gen_uram
    // An UltraRAM row is wide enough for two of ours.
    (* ram_style = "ultra", no_rw_check *) logic [63:0] memory[Rows/2];
    logic [63:0] a_read_q, b_read_q;
    logic a_odd_q, b_odd_q;

    always_ff @(posedge clk_i) begin
      a_read_q <= memory[a_row_i[RowBits-1:1]];
      a_odd_q  <= a_row_i[0];
      a_data_o <= a_odd_q ? a_read_q[63:32] : a_read_q[31:0];
    end

    always_ff @(posedge clk_i) begin
      if (b_enable_i) begin
        if (b_write_i && !b_row_i[0]) memory[b_row_i[RowBits-1:1]][31:0] <= b_data_i;
        if (b_write_i && b_row_i[0]) memory[b_row_i[RowBits-1:1]][63:32] <= b_data_i;
        if (!b_write_i) b_read_q <= memory[b_row_i[RowBits-1:1]];
      end
      b_odd_q  <= b_row_i[0];
      b_data_o <= b_odd_q ? b_read_q[63:32] : b_read_q[31:0];
    end
  end else begin : gen_block
    (* ram_style = "block", no_rw_check *) half_t memory[Rows];
    half_t a_read_q, b_read_q;

    always_ff @(posedge clk_i) begin
      a_read_q <= memory[a_row_i];
      a_data_o <= a_read_q;
    end

    always_ff @(posedge clk_i) begin
      if (b_enable_i) begin
        if (b_write_i) memory[b_row_i] <= b_data_i;
        b_read_q <= memory[b_row_i];
      end
      b_data_o <= b_read_q;
    end
  end
endmodule
