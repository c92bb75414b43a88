NAMES += capstone
capstone_TREE := $(SOURCES)/capstone
capstone_FILES := cs utils SStream MCInst MCInstrDesc MCRegisterInfo \
	$(foreach prefix,AArch64/AArch64 ARM/ARM Mips/Mips PowerPC/PPC RISCV/RISCV, \
		$(addprefix arch/$(prefix),Disassembler InstPrinter Mapping Module)) \
	arch/AArch64/AArch64BaseInfo \
	$(addprefix arch/X86/X86,Disassembler DisassemblerDecoder ATTInstPrinter IntelInstPrinter InstPrinterCommon Mapping Module)
capstone_CFLAGS := -DCAPSTONE_USE_SYS_DYN_MEM $(addprefix -DCAPSTONE_HAS_,ARM64 ARM MIPS POWERPC RISCV X86)
capstone_INCLUDE := include
capstone_QUICK := yes

$(capstone_TREE):
	$(call download,librust-capstone-sys-dev,usr/share/cargo/registry/*/capstone)
