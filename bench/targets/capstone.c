/* Disassembles machine code with Capstone (librust-capstone-sys-dev), with details.
 * The first byte chooses the architecture, the mode and the syntax. */
#include "harness.h"

#include <capstone/capstone.h>

#define MAX_INSTRUCTIONS 64

static const struct platform {
  cs_arch architecture;
  cs_mode mode;
  cs_opt_value syntax;
} platforms[] = {
    {CS_ARCH_X86, CS_MODE_64, CS_OPT_SYNTAX_INTEL},
    {CS_ARCH_X86, CS_MODE_64, CS_OPT_SYNTAX_ATT},
    {CS_ARCH_X86, CS_MODE_32, CS_OPT_SYNTAX_MASM},
    {CS_ARCH_X86, CS_MODE_16, CS_OPT_SYNTAX_ATT},
    {CS_ARCH_ARM, CS_MODE_ARM, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_ARM, CS_MODE_ARM | CS_MODE_V8, CS_OPT_SYNTAX_NOREGNAME},
    {CS_ARCH_ARM, CS_MODE_THUMB, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_ARM64, CS_MODE_ARM, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_MIPS, CS_MODE_MIPS64 | CS_MODE_BIG_ENDIAN, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_MIPS, CS_MODE_MIPS32R6, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_MIPS, CS_MODE_MIPS32 | CS_MODE_MICRO, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_PPC, CS_MODE_64 | CS_MODE_BIG_ENDIAN, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_PPC, CS_MODE_QPX | CS_MODE_BIG_ENDIAN, CS_OPT_SYNTAX_NOREGNAME},
    {CS_ARCH_RISCV, CS_MODE_RISCV32, CS_OPT_SYNTAX_DEFAULT},
    {CS_ARCH_RISCV, CS_MODE_RISCV64 | CS_MODE_RISCVC, CS_OPT_SYNTAX_DEFAULT},
};

static void run_one(const uint8_t *data, size_t size) {
  if (!size) return;
  const struct platform *platform = &platforms[data[0] % (sizeof platforms / sizeof *platforms)];
  /* A handle remembers things such as an open IT block, so each input gets its own. */
  csh handle;
  if (cs_open(platform->architecture, platform->mode, &handle) != CS_ERR_OK) return;
  cs_option(handle, CS_OPT_SYNTAX, platform->syntax);
  cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

  cs_insn *instructions;
  size_t count = cs_disasm(handle, data + 1, size - 1, 0x1000, MAX_INSTRUCTIONS, &instructions);
  for (size_t i = 0; i < count; i++) {
    cs_regs read, written;
    uint8_t read_count, written_count;
    cs_insn_name(handle, instructions[i].id);
    cs_regs_access(handle, &instructions[i], read, &read_count, written, &written_count);
  }
  if (count) cs_free(instructions, count);
  cs_close(&handle);
}
