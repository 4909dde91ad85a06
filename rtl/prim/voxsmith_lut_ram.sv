// A small memory in LUTs, which is read without a clock.
module voxsmith_lut_ram #(
    parameter int Width = 1,
    parameter int AddressWidth = 1
) (
    input  logic                    clk_i,
    input  logic                    write_i,
    input  logic [AddressWidth-1:0] write_address_i,
    input  logic [       Width-1:0] data_i,
    input  logic [AddressWidth-1:0] read_address_i,
    output logic [       Width-1:0] data_o
);
  (* ram_style = "distributed" *) logic [Width-1:0] memory[2**AddressWidth];

  always_ff @(posedge clk_i) begin
    if (write_i) memory[write_address_i] <= data_i;
  end

  assign data_o = memory[read_address_i];
endmodule
