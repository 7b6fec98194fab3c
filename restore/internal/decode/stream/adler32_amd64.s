#include "textflag.h"

// func sumGroupsAVX2(sums *groupSums, weights *[32]byte, p []byte)
TEXT ·sumGroupsAVX2(SB), NOSPLIT, $0-40
	MOVQ     sums+0(FP), DI
	MOVQ     weights+8(FP), AX
	MOVQ     p_base+16(FP), SI
	MOVQ     p_len+24(FP), CX
	VMOVDQU  (AX), Y3
	VPXOR    Y0, Y0, Y0  // bytes
	VPXOR    Y1, Y1, Y1  // earlier
	VPXOR    Y2, Y2, Y2  // weighted
	VPXOR    Y4, Y4, Y4  // zeros
	VPCMPEQW Y5, Y5, Y5
	VPSRLW   $15, Y5, Y5 // ones

group:
	VMOVDQU    (SI), Y6
	VPADDQ     Y0, Y1, Y1
	VPSADBW    Y4, Y6, Y7
	VPADDQ     Y7, Y0, Y0
	VPMADDUBSW Y3, Y6, Y6
	VPMADDWD   Y5, Y6, Y6
	VPADDD     Y6, Y2, Y2
	ADDQ       $32, SI
	SUBQ       $32, CX
	JG         group

	VMOVDQU Y0, 0(DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VZEROUPPER
	RET
