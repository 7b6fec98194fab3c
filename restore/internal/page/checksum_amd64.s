#include "textflag.h"

// MIX is mix for eight sums. Y4 holds the prime.
#define MIX(sums, spare, offset) \
	VPXOR   offset(SI), sums, sums \
	VPSRLD  $17, sums, spare       \
	VPMULLD Y4, sums, sums         \
	VPXOR   spare, sums, sums

// func mixAVX2(sums *[lanes]uint32, p *Page)
TEXT ·mixAVX2(SB), NOSPLIT, $0-16
	MOVQ         sums+0(FP), DI
	MOVQ         p+8(FP), SI
	MOVL         $16777619, AX
	VMOVD        AX, X4
	VPBROADCASTD X4, Y4
	VMOVDQU      0(DI), Y0
	VMOVDQU      32(DI), Y1
	VMOVDQU      64(DI), Y2
	VMOVDQU      96(DI), Y3
	MOVL         $64, CX

row:
	MIX(Y0, Y5, 0)
	MIX(Y1, Y6, 32)
	MIX(Y2, Y7, 64)
	MIX(Y3, Y8, 96)
	ADDQ $128, SI
	DECL CX
	JNZ  row

	VMOVDQU Y0, 0(DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VZEROUPPER
	RET
