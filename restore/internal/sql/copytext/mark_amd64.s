#include "textflag.h"

// MARK puts the marks of 32 bytes into a register. Y0 holds carriage returns, and Y1 backslashes.
#define MARK(offset, into) \
	VMOVDQU   offset(SI), Y2 \
	VPMINUB   Y0, Y2, Y3     \
	VPCMPEQB  Y2, Y3, Y3     \
	VPCMPEQB  Y1, Y2, Y2     \
	VPOR      Y2, Y3, Y2     \
	VPMOVMSKB Y2, into

// func markAVX2(marks []uint64, text []byte)
TEXT ·markAVX2(SB), NOSPLIT, $0-48
	MOVQ         marks_base+0(FP), DI
	MOVQ         marks_len+8(FP), CX
	MOVQ         text_base+24(FP), SI
	MOVL         $13, AX
	VMOVD        AX, X0
	VPBROADCASTB X0, Y0
	MOVL         $92, AX
	VMOVD        AX, X1
	VPBROADCASTB X1, Y1

word:
	MARK(0, AX)
	MARK(32, BX)
	MOVL AX, 0(DI)
	MOVL BX, 4(DI)
	ADDQ $64, SI
	ADDQ $8, DI
	DECQ CX
	JNZ  word

	VZEROUPPER
	RET
