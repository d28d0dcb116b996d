// @generated from codegen/steps.rs by: COREKEEP_REGENERATE=1 cargo test -p corekeep-curves --lib codegen
vpermilpd ymm0, [rdi + 0], 5
vpermilpd ymm1, [rdi + 32], 5
vpermilpd ymm2, [rdi + 64], 5
vpermilpd ymm3, [rdi + 96], 5
vpermilpd ymm4, [rdi + 128], 5
vpermilpd ymm5, [rdi + 160], 5
vmovapd ymm6, [rdi + 0]
vmovapd ymm7, [rsi + 320]
vfmadd231pd ymm0, ymm6, ymm7
vmovapd ymm6, [rdi + 32]
vfmadd231pd ymm1, ymm6, ymm7
vmovapd ymm6, [rdi + 64]
vfmadd231pd ymm2, ymm6, ymm7
vmovapd ymm6, [rdi + 96]
vfmadd231pd ymm3, ymm6, ymm7
vmovapd ymm6, [rdi + 128]
vfmadd231pd ymm4, ymm6, ymm7
vmovapd ymm6, [rdi + 160]
vfmadd231pd ymm5, ymm6, ymm7
vpermpd ymm6, ymm0, 20
vpermpd ymm7, ymm1, 20
vpermpd ymm8, ymm2, 20
vpermpd ymm9, ymm3, 20
vpermpd ymm10, ymm4, 20
vpermpd ymm11, ymm5, 20
vpermpd ymm12, ymm0, 190
vpermpd ymm13, ymm1, 190
vpermpd ymm14, ymm2, 190
vpermpd ymm15, ymm3, 190
vmovapd [rdi + 1920], ymm3
vpermpd ymm3, ymm4, 190
vmovapd [rdi + 1952], ymm4
vpermpd ymm4, ymm5, 190
vmovapd [rdi + 1984], ymm5
vpbroadcastb ymm5, byte ptr [rdx]
vblendvpd ymm6, ymm6, ymm12, ymm5
vblendvpd ymm7, ymm7, ymm13, ymm5
vblendvpd ymm8, ymm8, ymm14, ymm5
vblendvpd ymm9, ymm9, ymm15, ymm5
vblendvpd ymm3, ymm10, ymm3, ymm5
vblendvpd ymm4, ymm11, ymm4, ymm5
vpermpd ymm10, ymm0, 78
vpermpd ymm11, ymm1, 78
vpermpd ymm12, ymm2, 78
vpermpd ymm13, [rdi + 1920], 78
vpermpd ymm14, [rdi + 1952], 78
vpermpd ymm15, [rdi + 1984], 78
vblendvpd ymm0, ymm0, ymm10, ymm5
vblendvpd ymm1, ymm1, ymm11, ymm5
vblendvpd ymm2, ymm2, ymm12, ymm5
vmovapd ymm10, [rdi + 1920]
vblendvpd ymm10, ymm10, ymm13, ymm5
vmovapd ymm11, [rdi + 1952]
vblendvpd ymm11, ymm11, ymm14, ymm5
vmovapd ymm12, [rdi + 1984]
vblendvpd ymm5, ymm12, ymm15, ymm5
vmovapd ymm12, [rsi + 0]
vfmadd231pd ymm12, ymm0, ymm6
vsubpd ymm13, ymm12, [rsi + 0]
vfmsub231pd ymm13, ymm0, ymm6
vmovapd ymm14, [rsi + 32]
vfmadd231pd ymm14, ymm1, ymm6
vsubpd ymm15, ymm14, [rsi + 32]
vfmsub231pd ymm15, ymm1, ymm6
vmovapd [rdi + 1920], ymm1
vmulpd ymm1, ymm7, [rsi + 192]
vmovapd [rdi + 1952], ymm6
vmulpd ymm6, ymm8, [rsi + 192]
vmovapd [rdi + 1984], ymm8
vmulpd ymm8, ymm9, [rsi + 192]
vmovapd [rdi + 2016], ymm9
vmulpd ymm9, ymm3, [rsi + 192]
vmovapd [rdi + 2048], ymm3
vmovapd ymm3, ymm14
vfmadd231pd ymm3, ymm0, ymm7
vsubpd ymm14, ymm3, ymm14
vfmsub231pd ymm14, ymm0, ymm7
vaddpd ymm14, ymm15, ymm14
vmovapd ymm15, ymm12
vfmadd231pd ymm15, ymm5, ymm1
vsubpd ymm12, ymm15, ymm12
vfmsub231pd ymm12, ymm5, ymm1
vaddpd ymm12, ymm13, ymm12
vmulpd ymm1, ymm4, [rsi + 192]
vmovapd ymm13, ymm3
vfmadd231pd ymm13, ymm5, ymm6
vsubpd ymm3, ymm13, ymm3
vfmsub231pd ymm3, ymm5, ymm6
vaddpd ymm3, ymm14, ymm3
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm11, ymm6
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm11, ymm6
vaddpd ymm12, ymm12, ymm15
vmovapd ymm6, ymm13
vfmadd231pd ymm6, ymm11, ymm8
vsubpd ymm13, ymm6, ymm13
vfmsub231pd ymm13, ymm11, ymm8
vaddpd ymm3, ymm3, ymm13
vmovapd ymm13, ymm14
vfmadd231pd ymm13, ymm10, ymm8
vsubpd ymm14, ymm13, ymm14
vfmsub231pd ymm14, ymm10, ymm8
vaddpd ymm12, ymm12, ymm14
vmovapd ymm14, [rsi + 64]
vfmadd231pd ymm14, ymm2, [rdi + 1952]
vsubpd ymm15, ymm14, [rsi + 64]
vfmsub231pd ymm15, ymm2, [rdi + 1952]
vmovapd [rdi + 2080], ymm4
vmovapd ymm4, ymm6
vfmadd231pd ymm4, ymm10, ymm9
vsubpd ymm6, ymm4, ymm6
vfmsub231pd ymm6, ymm10, ymm9
vaddpd ymm3, ymm3, ymm6
vmovapd ymm6, ymm13
vfmadd231pd ymm6, ymm2, ymm9
vsubpd ymm13, ymm6, ymm13
vfmsub231pd ymm13, ymm2, ymm9
vaddpd ymm12, ymm12, ymm13
vmovapd ymm13, [rsi + 96]
vfmadd231pd ymm13, ymm10, [rdi + 1952]
vmovapd [rdi + 2112], ymm9
vsubpd ymm9, ymm13, [rsi + 96]
vfmsub231pd ymm9, ymm10, [rdi + 1952]
vmovapd [rdi + 2144], ymm8
vmovapd ymm8, ymm4
vfmadd231pd ymm8, ymm2, ymm1
vsubpd ymm4, ymm8, ymm4
vfmsub231pd ymm4, ymm2, ymm1
vaddpd ymm3, ymm3, ymm4
vmovapd ymm4, [rdi + 1920]
vmovapd [rdi + 2176], ymm10
vmovapd ymm10, ymm6
vfmadd231pd ymm10, ymm4, ymm1
vsubpd ymm6, ymm10, ymm6
vfmsub231pd ymm6, ymm4, ymm1
vaddpd ymm6, ymm12, ymm6
vmovapd ymm12, ymm14
vfmadd231pd ymm12, ymm4, ymm7
vsubpd ymm14, ymm12, ymm14
vfmsub231pd ymm14, ymm4, ymm7
vaddpd ymm14, ymm15, ymm14
vsubpd ymm8, ymm8, [rsi + 32]
vsubpd ymm10, ymm10, [rsi + 0]
vmovapd ymm15, ymm13
vfmadd231pd ymm15, ymm2, ymm7
vsubpd ymm13, ymm15, ymm13
vfmsub231pd ymm13, ymm2, ymm7
vaddpd ymm9, ymm9, ymm13
vaddpd ymm3, ymm3, ymm10
vmovapd ymm10, [rdi + 1952]
vmovapd ymm13, [rsi + 128]
vfmadd231pd ymm13, ymm11, ymm10
vsubpd ymm10, ymm13, [rsi + 128]
vmovapd ymm4, [rdi + 1952]
vfmsub231pd ymm10, ymm11, ymm4
vmovapd ymm4, [rdi + 1984]
vmovapd [rdi + 2208], ymm6
vmovapd ymm6, ymm12
vfmadd231pd ymm6, ymm0, ymm4
vsubpd ymm12, ymm6, ymm12
vfmsub231pd ymm12, ymm0, ymm4
vaddpd ymm12, ymm14, ymm12
vmovapd ymm14, [rdi + 1952]
vmovapd ymm4, [rsi + 160]
vfmadd231pd ymm4, ymm5, ymm14
vsubpd ymm14, ymm4, [rsi + 160]
vfmsub231pd ymm14, ymm5, [rdi + 1952]
vmovapd [rdi + 1952], ymm3
vmovapd ymm3, [rdi + 1920]
vmovapd [rdi + 2240], ymm1
vmovapd ymm1, [rdi + 1984]
vmovapd [rdi + 2272], ymm8
vmovapd ymm8, ymm15
vfmadd231pd ymm8, ymm3, ymm1
vsubpd ymm15, ymm8, ymm15
vfmsub231pd ymm15, ymm3, ymm1
vaddpd ymm9, ymm9, ymm15
vmovapd ymm15, [rdi + 2176]
vmovapd ymm1, ymm13
vfmadd231pd ymm1, ymm15, ymm7
vsubpd ymm13, ymm1, ymm13
vfmsub231pd ymm13, ymm15, ymm7
vaddpd ymm10, ymm10, ymm13
vmovapd ymm13, [rdi + 2144]
vmovapd ymm3, ymm6
vfmadd231pd ymm3, ymm5, ymm13
vsubpd ymm6, ymm3, ymm6
vfmsub231pd ymm6, ymm5, ymm13
vaddpd ymm6, ymm12, ymm6
vmovapd ymm12, ymm4
vfmadd231pd ymm12, ymm11, ymm7
vsubpd ymm4, ymm12, ymm4
vfmsub231pd ymm4, ymm11, ymm7
vaddpd ymm4, ymm14, ymm4
vmovapd ymm7, [rdi + 2016]
vmovapd ymm13, ymm8
vfmadd231pd ymm13, ymm0, ymm7
vsubpd ymm8, ymm13, ymm8
vfmsub231pd ymm8, ymm0, ymm7
vaddpd ymm8, ymm9, ymm8
vmovapd ymm9, [rdi + 1984]
vmovapd ymm14, ymm1
vfmadd231pd ymm14, ymm2, ymm9
vsubpd ymm1, ymm14, ymm1
vfmsub231pd ymm1, ymm2, ymm9
vaddpd ymm1, ymm10, ymm1
vmovapd ymm10, [rdi + 2112]
vmovapd ymm7, ymm3
vfmadd231pd ymm7, ymm11, ymm10
vsubpd ymm3, ymm7, ymm3
vfmsub231pd ymm3, ymm11, ymm10
vaddpd ymm3, ymm6, ymm3
vmovapd ymm6, ymm12
vfmadd231pd ymm6, ymm15, ymm9
vsubpd ymm12, ymm6, ymm12
vfmsub231pd ymm12, ymm15, ymm9
vaddpd ymm4, ymm4, ymm12
vmovapd ymm9, ymm13
vfmadd231pd ymm9, ymm5, ymm10
vsubpd ymm13, ymm9, ymm13
vfmsub231pd ymm13, ymm5, ymm10
vaddpd ymm8, ymm8, ymm13
vmovapd ymm10, [rdi + 1920]
vmovapd ymm12, [rdi + 2016]
vmovapd ymm13, ymm14
vfmadd231pd ymm13, ymm10, ymm12
vsubpd ymm14, ymm13, ymm14
vfmsub231pd ymm14, ymm10, ymm12
vaddpd ymm1, ymm1, ymm14
vmovapd ymm14, ymm6
vfmadd231pd ymm14, ymm2, ymm12
vsubpd ymm6, ymm14, ymm6
vfmsub231pd ymm6, ymm2, ymm12
vaddpd ymm4, ymm4, ymm6
vmovapd ymm2, [rdi + 2240]
vmovapd ymm6, ymm7
vfmadd231pd ymm6, ymm15, ymm2
vsubpd ymm7, ymm6, ymm7
vfmsub231pd ymm7, ymm15, ymm2
vaddpd ymm3, ymm3, ymm7
vmovapd ymm7, [rdi + 2048]
vmovapd ymm12, ymm13
vfmadd231pd ymm12, ymm0, ymm7
vsubpd ymm13, ymm12, ymm13
vfmsub231pd ymm13, ymm0, ymm7
vaddpd ymm1, ymm1, ymm13
vmovapd ymm13, ymm9
vfmadd231pd ymm13, ymm11, ymm2
vsubpd ymm9, ymm13, ymm9
vfmsub231pd ymm9, ymm11, ymm2
vaddpd ymm8, ymm8, ymm9
vaddpd ymm3, ymm3, [rdi + 2272]
vmovapd ymm9, ymm14
vfmadd231pd ymm9, ymm10, ymm7
vsubpd ymm14, ymm9, ymm14
vfmsub231pd ymm14, ymm10, ymm7
vaddpd ymm4, ymm4, ymm14
vmovapd ymm7, ymm12
vfmadd231pd ymm7, ymm5, ymm2
vsubpd ymm12, ymm7, ymm12
vfmsub231pd ymm12, ymm5, ymm2
vmovapd ymm2, [rsi + 64]
vsubpd ymm6, ymm6, ymm2
vaddpd ymm1, ymm1, ymm12
vmovapd ymm5, [rdi + 2080]
vmovapd ymm10, ymm9
vfmadd231pd ymm10, ymm0, ymm5
vsubpd ymm9, ymm10, ymm9
vfmsub231pd ymm9, ymm0, ymm5
vaddpd ymm4, ymm4, ymm9
vmovapd ymm0, [rsi + 96]
vsubpd ymm13, ymm13, ymm0
vmovapd ymm5, [rsi + 128]
vsubpd ymm7, ymm7, ymm5
vaddpd ymm6, ymm8, ymm6
vmovapd ymm8, [rsi + 160]
vsubpd ymm10, ymm10, ymm8
vmovapd ymm9, [rsi + 32]
vaddpd ymm11, ymm9, [rdi + 1952]
vaddpd ymm12, ymm3, ymm2
vaddpd ymm1, ymm1, ymm13
vaddpd ymm4, ymm4, ymm7
vmovapd ymm7, [rdi + 2208]
vfmadd132pd ymm10, ymm7, [rsi + 192]
vaddpd ymm7, ymm6, ymm0
vmovapd ymm13, [rsi + 0]
vaddpd ymm14, ymm10, ymm13
vsubpd ymm11, ymm11, ymm9
vsubpd ymm12, ymm12, ymm2
vaddpd ymm15, ymm1, ymm5
vaddpd ymm2, ymm4, ymm8
vsubpd ymm7, ymm7, ymm0
vsubpd ymm14, ymm14, ymm13
vmovapd ymm0, [rdi + 1952]
vsubpd ymm0, ymm0, ymm11
vsubpd ymm3, ymm3, ymm12
vsubpd ymm15, ymm15, ymm5
vsubpd ymm2, ymm2, ymm8
vsubpd ymm6, ymm6, ymm7
vsubpd ymm10, ymm10, ymm14
vaddpd ymm0, ymm0, ymm14
vaddpd ymm3, ymm3, ymm11
vsubpd ymm1, ymm1, ymm15
vsubpd ymm4, ymm4, ymm2
vaddpd ymm6, ymm6, ymm12
vfmadd231pd ymm10, ymm2, [rsi + 192]
vpermilpd ymm2, ymm0, 5
vpermilpd ymm11, ymm10, 5
vpermilpd ymm12, ymm3, 5
vaddpd ymm1, ymm1, ymm7
vaddpd ymm4, ymm4, ymm15
vmovapd ymm7, [rsi + 352]
vmovapd ymm14, ymm11
vfmadd231pd ymm14, ymm10, ymm7
vblendpd ymm15, ymm0, [rdi + 992], 2
vpermilpd ymm8, ymm6, 5
vfmadd213pd ymm0, ymm7, ymm2
vmovapd [rdi + 1920], ymm11
vmovapd ymm11, ymm12
vfmadd231pd ymm11, ymm3, ymm7
vblendpd ymm10, ymm10, [rdi + 960], 2
vblendpd ymm3, ymm3, [rdi + 1024], 2
vmovapd [rdi + 1952], ymm12
vblendpd ymm12, ymm6, [rdi + 1056], 2
vpermilpd ymm5, ymm1, 5
vmovapd [rdi + 1984], ymm2
vpermilpd ymm2, ymm4, 5
vfmadd213pd ymm6, ymm7, ymm8
vmovapd [rdi + 2016], ymm8
vblendpd ymm8, ymm1, [rdi + 1088], 2
vblendpd ymm9, ymm4, [rdi + 1120], 2
vblendpd ymm10, ymm10, ymm14, 12
vfmadd213pd ymm1, ymm7, ymm5
vfmadd213pd ymm7, ymm4, ymm2
vblendpd ymm15, ymm15, ymm0, 12
vblendpd ymm3, ymm3, ymm11, 12
vblendpd ymm12, ymm12, ymm6, 12
vmovapd ymm4, ymm13
vfmadd231pd ymm4, ymm14, ymm10
vmovapd [rdi + 2048], ymm5
vsubpd ymm5, ymm4, ymm13
vblendpd ymm8, ymm8, ymm1, 12
vblendpd ymm9, ymm9, ymm7, 12
vfmsub231pd ymm5, ymm14, ymm10
vmovapd [rdi + 2080], ymm2
vmovapd ymm2, [rsi + 32]
vfmadd231pd ymm2, ymm0, ymm10
vsubpd ymm13, ymm2, [rsi + 32]
vfmsub231pd ymm13, ymm0, ymm10
vmovapd [rdi + 2112], ymm0
vmulpd ymm0, ymm15, [rsi + 192]
vmovapd [rdi + 2144], ymm11
vmulpd ymm11, ymm3, [rsi + 192]
vmovapd [rdi + 2176], ymm3
vmulpd ymm3, ymm12, [rsi + 192]
vmovapd [rdi + 2208], ymm12
vmovapd ymm12, ymm2
vfmadd231pd ymm12, ymm14, ymm15
vsubpd ymm2, ymm12, ymm2
vfmsub231pd ymm2, ymm14, ymm15
vaddpd ymm2, ymm13, ymm2
vmovapd ymm13, ymm4
vfmadd231pd ymm13, ymm7, ymm0
vsubpd ymm4, ymm13, ymm4
vfmsub231pd ymm4, ymm7, ymm0
vaddpd ymm4, ymm5, ymm4
vmulpd ymm0, ymm8, [rsi + 192]
vmovapd ymm5, ymm12
vfmadd231pd ymm5, ymm7, ymm11
vsubpd ymm12, ymm5, ymm12
vfmsub231pd ymm12, ymm7, ymm11
vaddpd ymm2, ymm2, ymm12
vmovapd ymm12, ymm13
vfmadd231pd ymm12, ymm1, ymm11
vsubpd ymm13, ymm12, ymm13
vfmsub231pd ymm13, ymm1, ymm11
vaddpd ymm4, ymm4, ymm13
vmulpd ymm11, ymm9, [rsi + 192]
vmovapd ymm13, ymm5
vfmadd231pd ymm13, ymm1, ymm3
vsubpd ymm5, ymm13, ymm5
vfmsub231pd ymm5, ymm1, ymm3
vaddpd ymm2, ymm2, ymm5
vmovapd ymm5, ymm12
vfmadd231pd ymm5, ymm6, ymm3
vsubpd ymm12, ymm5, ymm12
vfmsub231pd ymm12, ymm6, ymm3
vaddpd ymm4, ymm4, ymm12
vmovapd ymm12, [rdi + 2144]
vmovapd [rdi + 2240], ymm9
vmovapd ymm9, [rsi + 64]
vfmadd231pd ymm9, ymm12, ymm10
vmovapd [rdi + 2272], ymm8
vsubpd ymm8, ymm9, [rsi + 64]
vfmsub231pd ymm8, ymm12, ymm10
vmovapd [rdi + 2304], ymm3
vmovapd ymm3, ymm13
vfmadd231pd ymm3, ymm6, ymm0
vsubpd ymm13, ymm3, ymm13
vfmsub231pd ymm13, ymm6, ymm0
vaddpd ymm2, ymm2, ymm13
vmovapd ymm13, ymm5
vfmadd231pd ymm13, ymm12, ymm0
vsubpd ymm5, ymm13, ymm5
vfmsub231pd ymm5, ymm12, ymm0
vaddpd ymm4, ymm4, ymm5
vmovapd ymm5, [rsi + 96]
vfmadd231pd ymm5, ymm6, ymm10
vsubpd ymm12, ymm5, [rsi + 96]
vfmsub231pd ymm12, ymm6, ymm10
vmovapd [rdi + 2336], ymm0
vmovapd ymm0, [rdi + 2112]
vmovapd [rdi + 2368], ymm6
vmovapd ymm6, ymm13
vfmadd231pd ymm6, ymm0, ymm11
vsubpd ymm13, ymm6, ymm13
vfmsub231pd ymm13, ymm0, ymm11
vaddpd ymm4, ymm4, ymm13
vmovapd ymm13, [rdi + 2144]
vmovapd [rdi + 2400], ymm4
vmovapd ymm4, ymm3
vfmadd231pd ymm4, ymm13, ymm11
vsubpd ymm3, ymm4, ymm3
vfmsub231pd ymm3, ymm13, ymm11
vaddpd ymm2, ymm2, ymm3
vmovapd ymm3, ymm9
vfmadd231pd ymm3, ymm0, ymm15
vsubpd ymm9, ymm3, ymm9
vfmsub231pd ymm9, ymm0, ymm15
vaddpd ymm8, ymm8, ymm9
vmovapd ymm9, ymm5
vfmadd231pd ymm9, ymm13, ymm15
vsubpd ymm5, ymm9, ymm5
vfmsub231pd ymm5, ymm13, ymm15
vaddpd ymm5, ymm12, ymm5
vmovapd ymm12, [rsi + 128]
vfmadd231pd ymm12, ymm1, ymm10
vsubpd ymm13, ymm12, [rsi + 128]
vfmsub231pd ymm13, ymm1, ymm10
vsubpd ymm6, ymm6, [rsi + 0]
vmovapd ymm0, [rsi + 160]
vfmadd231pd ymm0, ymm7, ymm10
vmovapd [rdi + 2432], ymm11
vsubpd ymm11, ymm0, [rsi + 160]
vfmsub231pd ymm11, ymm7, ymm10
vsubpd ymm4, ymm4, [rsi + 32]
vmovapd ymm10, ymm0
vfmadd231pd ymm10, ymm1, ymm15
vsubpd ymm0, ymm10, ymm0
vaddpd ymm2, ymm2, ymm6
vmovapd ymm6, [rdi + 2176]
vmovapd [rdi + 2464], ymm2
vmovapd ymm2, ymm3
vfmadd231pd ymm2, ymm14, ymm6
vsubpd ymm3, ymm2, ymm3
vfmsub231pd ymm3, ymm14, ymm6
vaddpd ymm3, ymm8, ymm3
vmovapd ymm8, [rdi + 2112]
vmovapd [rdi + 2496], ymm4
vmovapd ymm4, ymm9
vfmadd231pd ymm4, ymm8, ymm6
vsubpd ymm9, ymm4, ymm9
vfmsub231pd ymm9, ymm8, ymm6
vaddpd ymm5, ymm5, ymm9
vmovapd ymm9, [rdi + 2368]
vmovapd ymm8, ymm12
vfmadd231pd ymm8, ymm9, ymm15
vsubpd ymm12, ymm8, ymm12
vfmsub231pd ymm12, ymm9, ymm15
vaddpd ymm12, ymm13, ymm12
vfmsub231pd ymm0, ymm1, ymm15
vaddpd ymm0, ymm11, ymm0
vmovapd ymm11, [rdi + 2144]
vmovapd ymm13, ymm8
vfmadd231pd ymm13, ymm11, ymm6
vsubpd ymm8, ymm13, ymm8
vfmsub231pd ymm8, ymm11, ymm6
vaddpd ymm8, ymm12, ymm8
vmovapd ymm12, ymm10
vfmadd231pd ymm12, ymm9, ymm6
vmovapd ymm15, [rdi + 2304]
vmovapd ymm6, ymm2
vfmadd231pd ymm6, ymm7, ymm15
vsubpd ymm2, ymm6, ymm2
vfmsub231pd ymm2, ymm7, ymm15
vaddpd ymm2, ymm3, ymm2
vmovapd ymm3, [rdi + 2208]
vmovapd ymm15, ymm4
vfmadd231pd ymm15, ymm14, ymm3
vsubpd ymm4, ymm15, ymm4
vfmsub231pd ymm4, ymm14, ymm3
vaddpd ymm4, ymm5, ymm4
vsubpd ymm10, ymm12, ymm10
vfmsub231pd ymm10, ymm9, [rdi + 2176]
vaddpd ymm0, ymm0, ymm10
vmovapd ymm5, [rdi + 2112]
vmovapd ymm10, ymm13
vfmadd231pd ymm10, ymm5, ymm3
vsubpd ymm13, ymm10, ymm13
vfmsub231pd ymm13, ymm5, ymm3
vaddpd ymm8, ymm8, ymm13
vmovapd ymm13, ymm12
vfmadd231pd ymm13, ymm11, ymm3
vsubpd ymm12, ymm13, ymm12
vfmsub231pd ymm12, ymm11, ymm3
vaddpd ymm0, ymm0, ymm12
vmovapd ymm3, [rdi + 2272]
vfmadd213pd ymm3, ymm14, ymm10
vmovapd ymm12, [rdi + 2336]
vmovapd ymm11, ymm6
vfmadd231pd ymm11, ymm1, ymm12
vsubpd ymm6, ymm11, ymm6
vfmsub231pd ymm6, ymm1, ymm12
vaddpd ymm2, ymm2, ymm6
vmovapd ymm6, ymm15
vfmadd231pd ymm6, ymm7, ymm12
vsubpd ymm15, ymm6, ymm15
vfmsub231pd ymm15, ymm7, ymm12
vaddpd ymm4, ymm4, ymm15
vsubpd ymm10, ymm3, ymm10
vmovapd ymm12, [rdi + 2272]
vfmsub231pd ymm10, ymm14, ymm12
vaddpd ymm8, ymm8, ymm10
vmovapd ymm10, ymm13
vfmadd231pd ymm10, ymm5, ymm12
vsubpd ymm13, ymm10, ymm13
vfmsub231pd ymm13, ymm5, ymm12
vaddpd ymm0, ymm0, ymm13
vmovapd ymm12, [rdi + 2432]
vmovapd ymm13, ymm3
vfmadd231pd ymm13, ymm7, ymm12
vsubpd ymm3, ymm13, ymm3
vfmsub231pd ymm3, ymm7, ymm12
vaddpd ymm3, ymm8, ymm3
vmovapd ymm8, [rdi + 2240]
vfmadd213pd ymm8, ymm14, ymm10
vmovapd ymm15, ymm11
vfmadd231pd ymm15, ymm9, ymm12
vsubpd ymm11, ymm15, ymm11
vfmsub231pd ymm11, ymm9, ymm12
vaddpd ymm2, ymm2, ymm11
vmovapd ymm11, ymm6
vfmadd231pd ymm11, ymm1, ymm12
vsubpd ymm6, ymm11, ymm6
vfmsub231pd ymm6, ymm1, ymm12
vaddpd ymm4, ymm4, ymm6
vsubpd ymm10, ymm8, ymm10
vfmsub231pd ymm10, ymm14, [rdi + 2240]
vaddpd ymm0, ymm0, ymm10
vaddpd ymm2, ymm2, [rdi + 2496]
vsubpd ymm13, ymm13, [rsi + 128]
vsubpd ymm8, ymm8, [rsi + 160]
vmovapd ymm6, [rsi + 32]
vaddpd ymm10, ymm6, [rdi + 2464]
vmovapd ymm12, [rsi + 64]
vsubpd ymm15, ymm15, ymm12
vmovapd ymm9, [rsi + 96]
vsubpd ymm11, ymm11, ymm9
vaddpd ymm0, ymm0, ymm13
vaddpd ymm13, ymm2, ymm12
vaddpd ymm4, ymm4, ymm15
vmovapd ymm15, [rdi + 2400]
vfmadd132pd ymm8, ymm15, [rsi + 192]
vaddpd ymm15, ymm8, [rsi + 0]
vsubpd ymm10, ymm10, ymm6
vaddpd ymm3, ymm3, ymm11
vsubpd ymm13, ymm13, ymm12
vaddpd ymm11, ymm0, [rsi + 160]
vsubpd ymm15, ymm15, [rsi + 0]
vaddpd ymm12, ymm4, ymm9
vblendpd ymm14, ymm14, [rdi + 768], 13
vmovapd [rdi + 2176], ymm14
vmovapd ymm14, [rdi + 2464]
vsubpd ymm14, ymm14, ymm10
vaddpd ymm9, ymm3, [rsi + 128]
vsubpd ymm2, ymm2, ymm13
vsubpd ymm11, ymm11, [rsi + 160]
vsubpd ymm8, ymm8, ymm15
vsubpd ymm12, ymm12, [rsi + 96]
vblendpd ymm5, ymm5, [rdi + 800], 13
vmovapd ymm6, [rdi + 2144]
vblendpd ymm6, ymm6, [rdi + 832], 13
vaddpd ymm14, ymm14, ymm15
vaddpd ymm2, ymm2, ymm10
vmovapd ymm10, [rdi + 2368]
vblendpd ymm10, ymm10, [rdi + 864], 13
vblendpd ymm1, ymm1, [rdi + 896], 13
vsubpd ymm9, ymm9, [rsi + 128]
vblendpd ymm7, ymm7, [rdi + 928], 13
vsubpd ymm0, ymm0, ymm11
vmovapd ymm15, [rdi + 1984]
vmovapd [rdi + 2112], ymm7
vmovapd ymm7, [rsi + 384]
vfmadd231pd ymm14, ymm15, ymm7
vmovapd ymm15, [rdi + 1952]
vfmadd231pd ymm2, ymm15, ymm7
vsubpd ymm4, ymm4, ymm12
vmovapd ymm15, [rsi + 192]
vfmadd231pd ymm8, ymm11, ymm15
vaddpd ymm0, ymm0, ymm9
vsubpd ymm3, ymm3, ymm9
vaddpd ymm4, ymm4, ymm13
vmulpd ymm9, ymm5, ymm15
vmovapd ymm11, [rdi + 2080]
vfmadd231pd ymm0, ymm11, ymm7
vaddpd ymm3, ymm3, ymm12
vmovapd ymm11, [rdi + 2016]
vfmadd231pd ymm4, ymm11, ymm7
vmovapd ymm11, [rdi + 2176]
vmovapd ymm12, [rsi + 32]
vfmadd231pd ymm12, ymm14, ymm11
vsubpd ymm13, ymm12, [rsi + 32]
vmovapd ymm15, [rdi + 1920]
vfmadd231pd ymm8, ymm15, ymm7
vfmsub231pd ymm13, ymm14, ymm11
vmovapd ymm15, [rdi + 2048]
vfmadd231pd ymm3, ymm15, ymm7
vmovapd ymm7, [rsi + 192]
vmulpd ymm15, ymm6, ymm7
vmovapd ymm7, [rsi + 0]
vfmadd231pd ymm7, ymm8, ymm11
vsubpd ymm11, ymm7, [rsi + 0]
vfmsub231pd ymm11, ymm8, [rdi + 2176]
vmovapd [rdi + 1920], ymm6
vmovapd ymm6, ymm12
vfmadd231pd ymm6, ymm8, ymm5
vsubpd ymm12, ymm6, ymm12
vfmsub231pd ymm12, ymm8, ymm5
vaddpd ymm12, ymm13, ymm12
vmulpd ymm13, ymm10, [rsi + 192]
vmovapd [rdi + 1952], ymm10
vmovapd ymm10, ymm7
vfmadd231pd ymm10, ymm0, ymm9
vsubpd ymm7, ymm10, ymm7
vfmsub231pd ymm7, ymm0, ymm9
vaddpd ymm7, ymm11, ymm7
vmovapd ymm9, ymm6
vfmadd231pd ymm9, ymm0, ymm15
vsubpd ymm6, ymm9, ymm6
vfmsub231pd ymm6, ymm0, ymm15
vaddpd ymm6, ymm12, ymm6
vmulpd ymm11, ymm1, [rsi + 192]
vmovapd ymm12, ymm10
vfmadd231pd ymm12, ymm3, ymm15
vsubpd ymm10, ymm12, ymm10
vfmsub231pd ymm10, ymm3, ymm15
vaddpd ymm7, ymm7, ymm10
vmovapd ymm10, ymm9
vfmadd231pd ymm10, ymm3, ymm13
vsubpd ymm9, ymm10, ymm9
vfmsub231pd ymm9, ymm3, ymm13
vaddpd ymm6, ymm6, ymm9
vmovapd ymm9, [rdi + 2112]
vmulpd ymm15, ymm9, [rsi + 192]
vmovapd ymm9, ymm12
vfmadd231pd ymm9, ymm4, ymm13
vsubpd ymm12, ymm9, ymm12
vfmsub231pd ymm12, ymm4, ymm13
vaddpd ymm7, ymm7, ymm12
vmovapd ymm12, ymm10
vfmadd231pd ymm12, ymm4, ymm11
vsubpd ymm10, ymm12, ymm10
vfmsub231pd ymm10, ymm4, ymm11
vaddpd ymm6, ymm6, ymm10
vmovapd ymm10, [rsi + 64]
vfmadd231pd ymm10, ymm2, [rdi + 2176]
vmovapd [rdi + 1984], ymm1
vmovapd ymm1, ymm9
vfmadd231pd ymm1, ymm2, ymm11
vsubpd ymm9, ymm1, ymm9
vfmsub231pd ymm9, ymm2, ymm11
vaddpd ymm7, ymm7, ymm9
vmovapd ymm9, ymm1
vfmadd231pd ymm9, ymm14, ymm15
vsubpd ymm1, ymm9, ymm1
vfmsub231pd ymm1, ymm14, ymm15
vaddpd ymm1, ymm7, ymm1
vmovapd ymm7, ymm12
vfmadd231pd ymm7, ymm2, ymm15
vsubpd ymm12, ymm7, ymm12
vfmsub231pd ymm12, ymm2, ymm15
vaddpd ymm6, ymm6, ymm12
vsubpd ymm12, ymm10, [rsi + 64]
vfmsub231pd ymm12, ymm2, [rdi + 2176]
vmovapd [rdi + 2016], ymm1
vmovapd ymm1, [rsi + 96]
vfmadd231pd ymm1, ymm4, [rdi + 2176]
vmovapd [rdi + 2048], ymm15
vsubpd ymm15, ymm1, [rsi + 96]
vfmsub231pd ymm15, ymm4, [rdi + 2176]
vmovapd [rdi + 2080], ymm11
vmovapd ymm11, ymm10
vfmadd231pd ymm11, ymm14, ymm5
vsubpd ymm10, ymm11, ymm10
vfmsub231pd ymm10, ymm14, ymm5
vaddpd ymm10, ymm12, ymm10
vmovapd ymm12, [rdi + 2176]
vmovapd [rdi + 2144], ymm13
vmovapd ymm13, [rsi + 128]
vfmadd231pd ymm13, ymm3, ymm12
vsubpd ymm12, ymm13, [rsi + 128]
vsubpd ymm9, ymm9, [rsi + 0]
vfmsub231pd ymm12, ymm3, [rdi + 2176]
vmovapd [rdi + 2208], ymm14
vmovapd ymm14, [rsi + 160]
vfmadd231pd ymm14, ymm0, [rdi + 2176]
vmovapd [rdi + 2240], ymm12
vsubpd ymm12, ymm14, [rsi + 160]
vsubpd ymm7, ymm7, [rsi + 32]
vfmsub231pd ymm12, ymm0, [rdi + 2176]
vmovapd [rdi + 2176], ymm7
vmovapd ymm7, ymm14
vfmadd231pd ymm7, ymm3, ymm5
vsubpd ymm14, ymm7, ymm14
vaddpd ymm6, ymm6, ymm9
vmovapd ymm9, ymm1
vfmadd231pd ymm9, ymm2, ymm5
vsubpd ymm1, ymm9, ymm1
vfmsub231pd ymm1, ymm2, ymm5
vaddpd ymm1, ymm15, ymm1
vmovapd ymm15, [rdi + 1920]
vmovapd [rdi + 2272], ymm6
vmovapd ymm6, ymm11
vfmadd231pd ymm6, ymm8, ymm15
vsubpd ymm11, ymm6, ymm11
vfmsub231pd ymm11, ymm8, ymm15
vaddpd ymm10, ymm10, ymm11
vmovapd ymm11, ymm13
vfmadd231pd ymm11, ymm4, ymm5
vsubpd ymm13, ymm11, ymm13
vfmsub231pd ymm13, ymm4, ymm5
vaddpd ymm13, ymm13, [rdi + 2240]
vfmsub231pd ymm14, ymm3, ymm5
vaddpd ymm12, ymm12, ymm14
vmovapd ymm5, ymm11
vfmadd231pd ymm5, ymm2, ymm15
vsubpd ymm11, ymm5, ymm11
vfmsub231pd ymm11, ymm2, ymm15
vaddpd ymm11, ymm13, ymm11
vmovapd ymm13, ymm7
vfmadd231pd ymm13, ymm4, ymm15
vmovapd ymm14, [rdi + 2208]
vmovapd [rdi + 2240], ymm3
vmovapd ymm3, ymm9
vfmadd231pd ymm3, ymm14, ymm15
vsubpd ymm9, ymm3, ymm9
vfmsub231pd ymm9, ymm14, ymm15
vaddpd ymm1, ymm1, ymm9
vmovapd ymm9, [rdi + 2144]
vmovapd ymm15, ymm6
vfmadd231pd ymm15, ymm0, ymm9
vsubpd ymm6, ymm15, ymm6
vfmsub231pd ymm6, ymm0, ymm9
vaddpd ymm6, ymm10, ymm6
vsubpd ymm7, ymm13, ymm7
vfmsub231pd ymm7, ymm4, [rdi + 1920]
vaddpd ymm7, ymm12, ymm7
vmovapd ymm9, [rdi + 1952]
vmovapd ymm10, ymm5
vfmadd231pd ymm10, ymm14, ymm9
vsubpd ymm5, ymm10, ymm5
vfmsub231pd ymm5, ymm14, ymm9
vaddpd ymm5, ymm11, ymm5
vmovapd ymm11, ymm13
vfmadd231pd ymm11, ymm2, ymm9
vsubpd ymm13, ymm11, ymm13
vfmsub231pd ymm13, ymm2, ymm9
vaddpd ymm7, ymm7, ymm13
vmovapd ymm2, [rdi + 1984]
vfmadd213pd ymm2, ymm8, ymm10
vmovapd ymm12, ymm3
vfmadd231pd ymm12, ymm8, ymm9
vsubpd ymm3, ymm12, ymm3
vfmsub231pd ymm3, ymm8, ymm9
vaddpd ymm1, ymm1, ymm3
vmovapd ymm3, [rdi + 2240]
vmovapd ymm9, [rdi + 2080]
vmovapd ymm13, ymm15
vfmadd231pd ymm13, ymm3, ymm9
vsubpd ymm15, ymm13, ymm15
vfmsub231pd ymm15, ymm3, ymm9
vaddpd ymm6, ymm6, ymm15
vsubpd ymm10, ymm2, ymm10
vmovapd ymm15, [rdi + 1984]
vfmsub231pd ymm10, ymm8, ymm15
vaddpd ymm5, ymm5, ymm10
vmovapd ymm10, ymm11
vfmadd231pd ymm10, ymm14, ymm15
vsubpd ymm11, ymm10, ymm11
vfmsub231pd ymm11, ymm14, ymm15
vaddpd ymm7, ymm7, ymm11
vmovapd ymm11, [rdi + 2048]
vmovapd ymm14, ymm2
vfmadd231pd ymm14, ymm0, ymm11
vsubpd ymm2, ymm14, ymm2
vfmsub231pd ymm2, ymm0, ymm11
vaddpd ymm2, ymm5, ymm2
vmovapd ymm5, [rdi + 2112]
vfmadd213pd ymm5, ymm8, ymm10
vmovapd ymm15, ymm12
vfmadd231pd ymm15, ymm0, ymm9
vsubpd ymm12, ymm15, ymm12
vfmsub231pd ymm12, ymm0, ymm9
vaddpd ymm1, ymm1, ymm12
vmovapd ymm0, ymm13
vfmadd231pd ymm0, ymm4, ymm11
vsubpd ymm13, ymm0, ymm13
vfmsub231pd ymm13, ymm4, ymm11
vaddpd ymm6, ymm6, ymm13
vsubpd ymm10, ymm5, ymm10
vfmsub231pd ymm10, ymm8, [rdi + 2112]
vaddpd ymm7, ymm7, ymm10
vsubpd ymm14, ymm14, [rsi + 128]
vsubpd ymm5, ymm5, [rsi + 160]
vaddpd ymm7, ymm7, ymm14
vmovapd ymm4, [rdi + 2016]
vfmadd132pd ymm5, ymm4, [rsi + 192]
vmovapd ymm4, [rsi + 32]
vaddpd ymm8, ymm4, [rdi + 2272]
vmovapd ymm9, ymm15
vfmadd231pd ymm9, ymm3, ymm11
vsubpd ymm15, ymm9, ymm15
vfmsub231pd ymm15, ymm3, ymm11
vaddpd ymm1, ymm1, ymm15
vaddpd ymm6, ymm6, [rdi + 2176]
vmovapd ymm3, [rsi + 64]
vsubpd ymm0, ymm0, ymm3
vmovapd ymm10, [rsi + 0]
vaddpd ymm11, ymm5, ymm10
vsubpd ymm4, ymm8, ymm4
vsubpd ymm10, ymm11, ymm10
vmovapd ymm8, [rdi + 2272]
vsubpd ymm8, ymm8, ymm4
vsubpd ymm5, ymm5, ymm10
vaddpd ymm11, ymm6, ymm3
vaddpd ymm0, ymm1, ymm0
vmovapd ymm1, [rsi + 96]
vsubpd ymm9, ymm9, ymm1
vaddpd ymm2, ymm2, ymm9
vsubpd ymm3, ymm11, ymm3
vsubpd ymm6, ymm6, ymm3
vaddpd ymm9, ymm0, ymm1
vsubpd ymm1, ymm9, ymm1
vmovapd ymm9, [rsi + 128]
vaddpd ymm11, ymm2, ymm9
vsubpd ymm0, ymm0, ymm1
vsubpd ymm9, ymm11, ymm9
vsubpd ymm2, ymm2, ymm9
vmovapd ymm11, [rsi + 160]
vaddpd ymm12, ymm7, ymm11
vsubpd ymm11, ymm12, ymm11
vaddpd ymm8, ymm8, ymm10
vmovapd [rdi + 32], ymm8
vsubpd ymm7, ymm7, ymm11
vfmadd231pd ymm5, ymm11, [rsi + 192]
vmovapd [rdi + 0], ymm5
vaddpd ymm4, ymm6, ymm4
vmovapd [rdi + 64], ymm4
vaddpd ymm0, ymm0, ymm3
vmovapd [rdi + 96], ymm0
vaddpd ymm1, ymm2, ymm1
vmovapd [rdi + 128], ymm1
vaddpd ymm7, ymm7, ymm9
vmovapd [rdi + 160], ymm7
