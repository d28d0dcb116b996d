// @generated from codegen/steps.rs by: COREKEEP_REGENERATE=1 cargo test -p corekeep-curves --lib codegen
vpbroadcastb ymm0, byte ptr [rdx]
vmovapd ymm1, [rdi + 0]
vblendvpd ymm2, ymm1, [rdi + 384], ymm0
vmovapd ymm3, [rdi + 32]
vblendvpd ymm4, ymm3, [rdi + 416], ymm0
vmovapd ymm5, [rdi + 64]
vblendvpd ymm6, ymm5, [rdi + 448], ymm0
vmovapd ymm7, [rdi + 96]
vblendvpd ymm8, ymm7, [rdi + 480], ymm0
vaddpd ymm9, ymm2, ymm2
vmovapd ymm10, [rdi + 128]
vblendvpd ymm11, ymm10, [rdi + 512], ymm0
vmovapd ymm12, [rdi + 160]
vblendvpd ymm13, ymm12, [rdi + 544], ymm0
vmovapd ymm14, [rsi + 224]
vmulpd ymm15, ymm13, ymm14
vmulpd ymm1, ymm11, ymm14
vmovapd ymm12, [rsi + 0]
vfmadd231pd ymm12, ymm4, ymm15
vmovapd ymm10, [rsi + 32]
vfmadd231pd ymm10, ymm6, ymm15
vmovapd ymm7, ymm12
vfmadd231pd ymm7, ymm6, ymm1
vmovapd ymm5, ymm10
vfmadd231pd ymm5, ymm8, ymm1
vsubpd ymm3, ymm12, [rsi + 0]
vmulpd ymm14, ymm8, [rsi + 192]
vsubpd ymm12, ymm7, ymm12
vfmsub231pd ymm3, ymm4, ymm15
vsubpd ymm0, ymm10, [rsi + 32]
vsubpd ymm10, ymm5, ymm10
vfmsub231pd ymm12, ymm6, ymm1
vfmsub231pd ymm0, ymm6, ymm15
vfmsub231pd ymm10, ymm8, ymm1
vaddpd ymm3, ymm3, ymm12
vmulpd ymm1, ymm11, [rsi + 192]
vaddpd ymm0, ymm0, ymm10
vmovapd ymm10, ymm7
vfmadd231pd ymm10, ymm8, ymm14
vsubpd ymm7, ymm10, ymm7
vfmsub231pd ymm7, ymm8, ymm14
vaddpd ymm3, ymm3, ymm7
vmovapd ymm7, ymm5
vfmadd231pd ymm7, ymm4, ymm9
vsubpd ymm5, ymm7, ymm5
vfmsub231pd ymm5, ymm4, ymm9
vaddpd ymm0, ymm0, ymm5
vmovapd ymm5, ymm10
vfmadd231pd ymm5, ymm2, ymm2
vaddpd ymm12, ymm4, ymm4
vsubpd ymm10, ymm5, ymm10
vsubpd ymm5, ymm5, [rsi + 0]
vfmsub231pd ymm10, ymm2, ymm2
vaddpd ymm0, ymm0, ymm5
vmovapd ymm2, [rsi + 64]
vfmadd231pd ymm2, ymm8, ymm15
vaddpd ymm3, ymm3, ymm10
vmovapd ymm5, [rsi + 96]
vfmadd231pd ymm5, ymm11, ymm15
vaddpd ymm10, ymm7, ymm0
vsubpd ymm14, ymm10, [rsi + 32]
vsubpd ymm7, ymm10, ymm7
vsubpd ymm0, ymm0, ymm7
vsubpd ymm7, ymm2, [rsi + 64]
vfmsub231pd ymm7, ymm8, ymm15
vsubpd ymm10, ymm5, [rsi + 96]
vfmsub231pd ymm10, ymm11, ymm15
vmovapd ymm15, ymm2
vfmadd231pd ymm15, ymm11, ymm1
vmovapd [rdi + 1920], ymm0
vmulpd ymm0, ymm13, [rsi + 192]
vsubpd ymm2, ymm15, ymm2
vfmsub231pd ymm2, ymm11, ymm1
vaddpd ymm2, ymm7, ymm2
vmovapd ymm1, ymm5
vfmadd231pd ymm1, ymm8, ymm9
vsubpd ymm5, ymm1, ymm5
vfmsub231pd ymm5, ymm8, ymm9
vaddpd ymm5, ymm10, ymm5
vmovapd ymm7, ymm15
vfmadd231pd ymm7, ymm6, ymm9
vsubpd ymm15, ymm7, ymm15
vfmsub231pd ymm15, ymm6, ymm9
vaddpd ymm2, ymm2, ymm15
vmovapd ymm10, ymm1
vfmadd231pd ymm10, ymm6, ymm12
vsubpd ymm1, ymm10, ymm1
vfmsub231pd ymm1, ymm6, ymm12
vaddpd ymm1, ymm5, ymm1
vmovapd ymm5, ymm7
vfmadd231pd ymm5, ymm4, ymm4
vsubpd ymm7, ymm5, ymm7
vfmsub231pd ymm7, ymm4, ymm4
vaddpd ymm2, ymm2, ymm7
vmovapd ymm4, [rsi + 128]
vfmadd231pd ymm4, ymm13, ymm0
vsubpd ymm7, ymm4, [rsi + 128]
vfmsub231pd ymm7, ymm13, ymm0
vmovapd ymm0, [rsi + 160]
vfmadd231pd ymm0, ymm13, ymm9
vsubpd ymm15, ymm0, [rsi + 160]
vfmsub231pd ymm15, ymm13, ymm9
vaddpd ymm13, ymm6, ymm6
vmovapd [rdi + 1952], ymm3
vmovapd ymm3, ymm4
vfmadd231pd ymm3, ymm11, ymm9
vsubpd ymm4, ymm3, ymm4
vfmsub231pd ymm4, ymm11, ymm9
vaddpd ymm4, ymm7, ymm4
vmovapd ymm7, ymm0
vfmadd231pd ymm7, ymm11, ymm12
vsubpd ymm0, ymm7, ymm0
vfmsub231pd ymm0, ymm11, ymm12
vaddpd ymm0, ymm15, ymm0
vaddpd ymm2, ymm2, ymm14
vmovapd ymm9, ymm3
vfmadd231pd ymm9, ymm8, ymm12
vsubpd ymm3, ymm9, ymm3
vfmsub231pd ymm3, ymm8, ymm12
vaddpd ymm3, ymm4, ymm3
vmovapd ymm4, ymm7
vfmadd231pd ymm4, ymm8, ymm13
vsubpd ymm7, ymm4, ymm7
vfmsub231pd ymm7, ymm8, ymm13
vaddpd ymm0, ymm0, ymm7
vmovapd ymm7, ymm9
vfmadd231pd ymm7, ymm6, ymm6
vsubpd ymm9, ymm7, ymm9
vfmsub231pd ymm9, ymm6, ymm6
vaddpd ymm3, ymm3, ymm9
vpbroadcastb ymm6, byte ptr [rdx]
vmovapd ymm8, [rdi + 192]
vblendvpd ymm9, ymm8, [rdi + 576], ymm6
vmovapd ymm11, [rdi + 224]
vblendvpd ymm12, ymm11, [rdi + 608], ymm6
vaddpd ymm13, ymm5, ymm2
vmovapd ymm14, [rdi + 256]
vblendvpd ymm15, ymm14, [rdi + 640], ymm6
vmovapd ymm14, [rdi + 288]
vblendvpd ymm11, ymm14, [rdi + 672], ymm6
vaddpd ymm14, ymm9, ymm9
vmovapd ymm8, [rdi + 320]
vmovapd [rdi + 1984], ymm4
vblendvpd ymm4, ymm8, [rdi + 704], ymm6
vmovapd ymm8, [rdi + 352]
vblendvpd ymm6, ymm8, [rdi + 736], ymm6
vmovapd ymm8, [rsi + 224]
vmovapd [rdi + 2016], ymm0
vmulpd ymm0, ymm6, ymm8
vmovapd [rdi + 2048], ymm7
vmulpd ymm7, ymm4, ymm8
vmovapd ymm8, [rsi + 0]
vfmadd231pd ymm8, ymm12, ymm0
vmovapd [rdi + 2080], ymm6
vsubpd ymm6, ymm8, [rsi + 0]
vfmsub231pd ymm6, ymm12, ymm0
vmovapd [rdi + 2112], ymm9
vsubpd ymm9, ymm13, [rsi + 64]
vsubpd ymm5, ymm13, ymm5
vmovapd ymm13, [rsi + 192]
vmovapd [rdi + 2144], ymm14
vmulpd ymm14, ymm11, ymm13
vmovapd [rdi + 2176], ymm12
vmulpd ymm12, ymm4, ymm13
vsubpd ymm2, ymm2, ymm5
vaddpd ymm1, ymm1, ymm9
vmovapd ymm5, [rsi + 32]
vfmadd231pd ymm5, ymm15, ymm0
vmovapd ymm9, ymm8
vfmadd231pd ymm9, ymm15, ymm7
vmovapd [rdi + 2208], ymm2
vsubpd ymm2, ymm5, [rsi + 32]
vfmsub231pd ymm2, ymm15, ymm0
vsubpd ymm8, ymm9, ymm8
vfmsub231pd ymm8, ymm15, ymm7
vaddpd ymm6, ymm6, ymm8
vmovapd ymm8, ymm5
vfmadd231pd ymm8, ymm11, ymm7
vsubpd ymm5, ymm8, ymm5
vfmsub231pd ymm5, ymm11, ymm7
vaddpd ymm2, ymm2, ymm5
vmovapd ymm5, ymm9
vfmadd231pd ymm5, ymm11, ymm14
vsubpd ymm9, ymm5, ymm9
vfmsub231pd ymm9, ymm11, ymm14
vaddpd ymm7, ymm10, ymm1
vaddpd ymm6, ymm6, ymm9
vsubpd ymm9, ymm7, [rsi + 96]
vsubpd ymm7, ymm7, ymm10
vsubpd ymm1, ymm1, ymm7
vaddpd ymm3, ymm3, ymm9
vmovapd ymm7, [rdi + 2176]
vmovapd ymm9, [rdi + 2144]
vmovapd ymm10, ymm8
vfmadd231pd ymm10, ymm7, ymm9
vmovapd ymm14, [rdi + 2112]
vmovapd [rdi + 2240], ymm1
vmovapd ymm1, ymm5
vfmadd231pd ymm1, ymm14, ymm14
vsubpd ymm8, ymm10, ymm8
vfmsub231pd ymm8, ymm7, ymm9
vaddpd ymm2, ymm2, ymm8
vmovapd ymm8, [rsi + 64]
vfmadd231pd ymm8, ymm11, ymm0
vsubpd ymm5, ymm1, ymm5
vfmsub231pd ymm5, ymm14, ymm14
vaddpd ymm5, ymm6, ymm5
vmovapd ymm6, [rsi + 96]
vfmadd231pd ymm6, ymm4, ymm0
vsubpd ymm1, ymm1, [rsi + 0]
vsubpd ymm14, ymm8, [rsi + 64]
vfmsub231pd ymm14, ymm11, ymm0
vmovapd [rdi + 2112], ymm5
vmovapd ymm5, [rdi + 2080]
vmulpd ymm9, ymm5, ymm13
vmovapd ymm13, [rdi + 2048]
vaddpd ymm5, ymm3, ymm13
vaddpd ymm13, ymm7, ymm7
vaddpd ymm1, ymm2, ymm1
vsubpd ymm2, ymm5, [rsi + 128]
vsubpd ymm5, ymm5, [rdi + 2048]
vsubpd ymm3, ymm3, ymm5
vaddpd ymm2, ymm2, [rdi + 2016]
vmovapd ymm5, ymm8
vfmadd231pd ymm5, ymm4, ymm12
vmovapd [rdi + 2016], ymm3
vmovapd ymm3, [rdi + 2144]
vfmadd213pd ymm3, ymm11, ymm6
vaddpd ymm7, ymm10, ymm1
vsubpd ymm8, ymm5, ymm8
vfmsub231pd ymm8, ymm4, ymm12
vaddpd ymm8, ymm14, ymm8
vsubpd ymm12, ymm6, [rsi + 96]
vfmsub231pd ymm12, ymm4, ymm0
vsubpd ymm6, ymm3, ymm6
vmovapd ymm0, [rdi + 2144]
vfmsub231pd ymm6, ymm11, ymm0
vaddpd ymm6, ymm12, ymm6
vmovapd ymm12, ymm5
vfmadd231pd ymm12, ymm15, ymm0
vaddpd ymm14, ymm2, [rdi + 1984]
vsubpd ymm5, ymm12, ymm5
vfmsub231pd ymm5, ymm15, ymm0
vsubpd ymm10, ymm7, ymm10
vsubpd ymm7, ymm7, [rsi + 32]
vaddpd ymm5, ymm8, ymm5
vsubpd ymm8, ymm14, [rsi + 160]
vsubpd ymm14, ymm14, [rdi + 1984]
vsubpd ymm1, ymm1, ymm10
vmovapd ymm10, ymm3
vfmadd231pd ymm10, ymm15, ymm13
vsubpd ymm3, ymm10, ymm3
vfmsub231pd ymm3, ymm15, ymm13
vaddpd ymm3, ymm6, ymm3
vmovapd ymm6, [rdi + 2176]
vmovapd [rdi + 1984], ymm1
vmovapd ymm1, ymm12
vfmadd231pd ymm1, ymm6, ymm6
vsubpd ymm12, ymm1, ymm12
vfmsub231pd ymm12, ymm6, ymm6
vaddpd ymm5, ymm5, ymm12
vmovapd ymm6, [rdi + 2080]
vmovapd ymm12, [rsi + 128]
vfmadd231pd ymm12, ymm6, ymm9
vmovapd [rdi + 2048], ymm10
vsubpd ymm10, ymm12, [rsi + 128]
vfmsub231pd ymm10, ymm6, ymm9
vsubpd ymm2, ymm2, ymm14
vmovapd ymm9, [rdi + 1952]
vfmadd132pd ymm8, ymm9, [rsi + 192]
vmovapd ymm9, [rsi + 160]
vfmadd231pd ymm9, ymm6, ymm0
vsubpd ymm14, ymm9, [rsi + 160]
vmovapd [rdi + 1952], ymm2
vaddpd ymm2, ymm8, [rsi + 0]
vfmsub231pd ymm14, ymm6, ymm0
vmovapd ymm6, ymm12
vfmadd231pd ymm6, ymm4, ymm0
vsubpd ymm12, ymm6, ymm12
vfmsub231pd ymm12, ymm4, ymm0
vaddpd ymm10, ymm10, ymm12
vmovapd ymm0, ymm9
vfmadd231pd ymm0, ymm4, ymm13
vsubpd ymm9, ymm0, ymm9
vaddpd ymm5, ymm5, ymm7
vfmsub231pd ymm9, ymm4, ymm13
vaddpd ymm9, ymm14, ymm9
vmovapd ymm4, ymm6
vfmadd231pd ymm4, ymm11, ymm13
vsubpd ymm6, ymm4, ymm6
vsubpd ymm2, ymm2, [rsi + 0]
vfmsub231pd ymm6, ymm11, ymm13
vaddpd ymm7, ymm1, ymm5
vsubpd ymm8, ymm8, ymm2
vaddpd ymm2, ymm2, [rdi + 1920]
vmovapd ymm12, ymm4
vfmadd231pd ymm12, ymm15, ymm15
vmovapd ymm13, [rdi + 32]
vmovapd ymm14, [rsi + 192]
vmovapd [rdi + 1920], ymm2
vmulpd ymm2, ymm13, ymm14
vaddpd ymm6, ymm10, ymm6
vaddpd ymm10, ymm15, ymm15
vmovapd [rdi + 2080], ymm8
vmovapd ymm8, [rdi + 576]
vmovapd ymm13, [rsi + 0]
vfmadd231pd ymm13, ymm8, [rdi + 0]
vmovapd ymm8, [rdi + 64]
vmovapd [rdi + 2144], ymm2
vmulpd ymm2, ymm8, ymm14
vsubpd ymm8, ymm7, [rsi + 64]
vsubpd ymm1, ymm7, ymm1
vmovapd ymm7, [rdi + 96]
vmovapd [rdi + 2176], ymm2
vmulpd ymm2, ymm7, ymm14
vmovapd ymm7, [rdi + 128]
vmovapd [rdi + 2272], ymm2
vmulpd ymm2, ymm7, ymm14
vsubpd ymm4, ymm12, ymm4
vfmsub231pd ymm4, ymm15, ymm15
vaddpd ymm4, ymm6, ymm4
vmovapd ymm6, [rdi + 608]
vmovapd ymm15, [rsi + 32]
vfmadd231pd ymm15, ymm6, [rdi + 0]
vmovapd ymm7, [rdi + 160]
vmovapd [rdi + 2304], ymm2
vmulpd ymm2, ymm7, ymm14
vsubpd ymm1, ymm5, ymm1
vaddpd ymm3, ymm3, ymm8
vmovapd ymm5, ymm0
vfmadd231pd ymm5, ymm11, ymm10
vmovapd ymm8, [rdi + 736]
vmovapd [rdi + 2336], ymm1
vmovapd ymm1, [rdi + 2144]
vmovapd ymm7, ymm13
vfmadd231pd ymm7, ymm8, ymm1
vsubpd ymm0, ymm5, ymm0
vfmsub231pd ymm0, ymm11, ymm10
vaddpd ymm0, ymm9, ymm0
vmovapd ymm9, [rdi + 576]
vmovapd ymm10, [rdi + 32]
vmovapd ymm11, ymm15
vfmadd231pd ymm11, ymm9, ymm10
vsubpd ymm14, ymm13, [rsi + 0]
vfmsub231pd ymm14, ymm9, [rdi + 0]
vsubpd ymm13, ymm7, ymm13
vfmsub231pd ymm13, ymm8, ymm1
vaddpd ymm13, ymm14, ymm13
vsubpd ymm1, ymm15, [rsi + 32]
vfmsub231pd ymm1, ymm6, [rdi + 0]
vmovapd ymm14, [rdi + 2048]
vmovapd [rdi + 2144], ymm5
vaddpd ymm5, ymm3, ymm14
vsubpd ymm15, ymm11, ymm15
vfmsub231pd ymm15, ymm9, ymm10
vaddpd ymm1, ymm1, ymm15
vsubpd ymm15, ymm5, [rsi + 96]
vsubpd ymm5, ymm5, ymm14
vsubpd ymm3, ymm3, ymm5
vaddpd ymm4, ymm4, ymm15
vmovapd ymm5, [rdi + 704]
vmovapd ymm14, [rdi + 2176]
vmovapd ymm15, ymm7
vfmadd231pd ymm15, ymm5, ymm14
vmovapd [rdi + 2048], ymm3
vmovapd ymm3, ymm11
vfmadd231pd ymm3, ymm8, ymm14
vsubpd ymm7, ymm15, ymm7
vfmsub231pd ymm7, ymm5, ymm14
vaddpd ymm7, ymm13, ymm7
vmovapd ymm13, [rdi + 640]
vmovapd ymm9, [rsi + 64]
vfmadd231pd ymm9, ymm13, [rdi + 0]
vsubpd ymm11, ymm3, ymm11
vfmsub231pd ymm11, ymm8, ymm14
vaddpd ymm1, ymm1, ymm11
vmovapd ymm11, [rdi + 672]
vmovapd ymm14, [rdi + 2272]
vmovapd ymm8, ymm15
vfmadd231pd ymm8, ymm11, ymm14
vsubpd ymm15, ymm8, ymm15
vfmsub231pd ymm15, ymm11, ymm14
vaddpd ymm7, ymm7, ymm15
vmovapd ymm15, ymm3
vfmadd231pd ymm15, ymm5, ymm14
vaddpd ymm10, ymm12, ymm4
vsubpd ymm3, ymm15, ymm3
vfmsub231pd ymm3, ymm5, ymm14
vaddpd ymm1, ymm1, ymm3
vmovapd ymm3, [rdi + 2304]
vmovapd ymm5, ymm8
vfmadd231pd ymm5, ymm13, ymm3
vsubpd ymm8, ymm5, ymm8
vfmsub231pd ymm8, ymm13, ymm3
vaddpd ymm7, ymm7, ymm8
vmovapd ymm8, ymm15
vfmadd231pd ymm8, ymm11, ymm3
vsubpd ymm15, ymm8, ymm15
vfmsub231pd ymm15, ymm11, ymm3
vaddpd ymm1, ymm1, ymm15
vmovapd ymm15, ymm5
vfmadd231pd ymm15, ymm6, ymm2
vsubpd ymm5, ymm15, ymm5
vfmsub231pd ymm5, ymm6, ymm2
vsubpd ymm3, ymm10, [rsi + 128]
vsubpd ymm10, ymm10, ymm12
vaddpd ymm5, ymm7, ymm5
vmovapd ymm7, ymm8
vfmadd231pd ymm7, ymm13, ymm2
vsubpd ymm8, ymm7, ymm8
vfmsub231pd ymm8, ymm13, ymm2
vaddpd ymm1, ymm1, ymm8
vsubpd ymm15, ymm15, [rsi + 0]
vmovapd ymm8, [rdi + 0]
vmovapd ymm12, [rsi + 96]
vfmadd231pd ymm12, ymm11, ymm8
vsubpd ymm4, ymm4, ymm10
vaddpd ymm0, ymm0, ymm3
vmovapd ymm3, [rdi + 32]
vmovapd ymm10, ymm9
vfmadd231pd ymm10, ymm6, ymm3
vmovapd [rdi + 2176], ymm4
vmovapd ymm4, ymm12
vfmadd231pd ymm4, ymm13, ymm3
vmovapd [rdi + 2368], ymm5
vsubpd ymm5, ymm9, [rsi + 64]
vfmsub231pd ymm5, ymm13, ymm8
vsubpd ymm9, ymm10, ymm9
vfmsub231pd ymm9, ymm6, ymm3
vaddpd ymm1, ymm1, ymm15
vsubpd ymm15, ymm12, [rsi + 96]
vfmsub231pd ymm15, ymm11, ymm8
vaddpd ymm5, ymm5, ymm9
vsubpd ymm12, ymm4, ymm12
vfmsub231pd ymm12, ymm13, ymm3
vmovapd ymm9, [rdi + 576]
vmovapd ymm13, [rdi + 64]
vmovapd ymm3, ymm10
vfmadd231pd ymm3, ymm9, ymm13
vaddpd ymm8, ymm0, [rdi + 2144]
vaddpd ymm12, ymm15, ymm12
vsubpd ymm10, ymm3, ymm10
vfmsub231pd ymm10, ymm9, ymm13
vaddpd ymm5, ymm5, ymm10
vmovapd ymm10, ymm4
vfmadd231pd ymm10, ymm6, ymm13
vsubpd ymm4, ymm10, ymm4
vfmsub231pd ymm4, ymm6, ymm13
vaddpd ymm4, ymm12, ymm4
vmovapd ymm12, [rdi + 736]
vmovapd ymm15, ymm3
vfmadd231pd ymm15, ymm12, ymm14
vsubpd ymm3, ymm15, ymm3
vfmsub231pd ymm3, ymm12, ymm14
vaddpd ymm3, ymm5, ymm3
vmovapd ymm5, [rdi + 96]
vmovapd ymm14, ymm10
vfmadd231pd ymm14, ymm9, ymm5
vsubpd ymm13, ymm8, [rsi + 160]
vsubpd ymm8, ymm8, [rdi + 2144]
vsubpd ymm10, ymm14, ymm10
vfmsub231pd ymm10, ymm9, ymm5
vaddpd ymm4, ymm4, ymm10
vmovapd ymm10, [rdi + 704]
vmovapd ymm9, [rdi + 2304]
vmovapd ymm5, ymm15
vfmadd231pd ymm5, ymm10, ymm9
vsubpd ymm15, ymm5, ymm15
vfmsub231pd ymm15, ymm10, ymm9
vaddpd ymm3, ymm3, ymm15
vmovapd ymm15, ymm14
vfmadd231pd ymm15, ymm12, ymm9
vsubpd ymm14, ymm15, ymm14
vfmsub231pd ymm14, ymm12, ymm9
vaddpd ymm4, ymm4, ymm14
vmovapd ymm9, ymm5
vfmadd231pd ymm9, ymm11, ymm2
vsubpd ymm0, ymm0, ymm8
vmovapd ymm8, [rdi + 2112]
vfmadd132pd ymm13, ymm8, [rsi + 192]
vaddpd ymm8, ymm7, ymm1
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm10, ymm2
vsubpd ymm5, ymm9, ymm5
vfmsub231pd ymm5, ymm11, ymm2
vaddpd ymm3, ymm3, ymm5
vmovapd ymm5, [rdi + 0]
vmovapd [rdi + 2112], ymm0
vmovapd ymm0, [rsi + 128]
vfmadd231pd ymm0, ymm10, ymm5
vaddpd ymm6, ymm13, [rsi + 0]
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm10, ymm2
vmovapd [rdi + 2144], ymm2
vmovapd ymm2, [rsi + 160]
vfmadd231pd ymm2, ymm12, ymm5
vaddpd ymm4, ymm4, ymm15
vsubpd ymm15, ymm0, [rsi + 128]
vfmsub231pd ymm15, ymm10, ymm5
vsubpd ymm7, ymm8, ymm7
vsubpd ymm8, ymm8, [rsi + 32]
vsubpd ymm6, ymm6, [rsi + 0]
vaddpd ymm3, ymm3, ymm8
vsubpd ymm8, ymm2, [rsi + 160]
vfmsub231pd ymm8, ymm12, ymm5
vsubpd ymm1, ymm1, ymm7
vmovapd ymm5, [rdi + 32]
vmovapd ymm7, ymm0
vfmadd231pd ymm7, ymm11, ymm5
vsubpd ymm0, ymm7, ymm0
vfmsub231pd ymm0, ymm11, ymm5
vaddpd ymm0, ymm15, ymm0
vmovapd ymm15, ymm2
vfmadd231pd ymm15, ymm10, ymm5
vsubpd ymm2, ymm15, ymm2
vfmsub231pd ymm2, ymm10, ymm5
vsubpd ymm13, ymm13, ymm6
vaddpd ymm6, ymm6, [rdi + 1984]
vmovapd ymm5, [rdi + 640]
vmovapd ymm10, [rdi + 64]
vmovapd [rdi + 1984], ymm6
vmovapd ymm6, ymm7
vfmadd231pd ymm6, ymm5, ymm10
vmovapd [rdi + 2272], ymm13
vmovapd ymm13, [rdi + 384]
vmovapd [rdi + 2304], ymm1
vmovapd ymm1, [rsi + 0]
vfmadd231pd ymm1, ymm13, [rdi + 192]
vaddpd ymm13, ymm9, ymm3
vaddpd ymm2, ymm8, ymm2
vmovapd ymm8, [rdi + 224]
vmovapd ymm12, [rsi + 192]
vmulpd ymm10, ymm8, ymm12
vmovapd ymm8, [rdi + 256]
vmulpd ymm11, ymm8, ymm12
vsubpd ymm7, ymm6, ymm7
vmovapd ymm8, [rdi + 64]
vfmsub231pd ymm7, ymm5, ymm8
vaddpd ymm0, ymm0, ymm7
vmovapd ymm7, [rdi + 672]
vmovapd [rdi + 2400], ymm11
vmovapd ymm11, ymm15
vfmadd231pd ymm11, ymm7, ymm8
vsubpd ymm15, ymm11, ymm15
vfmsub231pd ymm15, ymm7, ymm8
vaddpd ymm2, ymm2, ymm15
vmovapd ymm7, [rdi + 608]
vmovapd ymm8, [rdi + 96]
vfmadd213pd ymm8, ymm7, ymm6
vsubpd ymm15, ymm13, [rsi + 64]
vsubpd ymm9, ymm13, ymm9
vmovapd ymm13, [rdi + 288]
vmulpd ymm5, ymm13, ymm12
vsubpd ymm6, ymm8, ymm6
vmovapd ymm13, [rdi + 96]
vfmsub231pd ymm6, ymm7, ymm13
vaddpd ymm0, ymm0, ymm6
vmovapd ymm6, [rdi + 640]
vmovapd ymm12, ymm11
vfmadd231pd ymm12, ymm6, ymm13
vsubpd ymm11, ymm12, ymm11
vfmsub231pd ymm11, ymm6, ymm13
vaddpd ymm2, ymm2, ymm11
vmovapd ymm6, [rdi + 576]
vmovapd ymm11, [rdi + 128]
vfmadd213pd ymm11, ymm6, ymm8
vsubpd ymm3, ymm3, ymm9
vaddpd ymm4, ymm4, ymm15
vmovapd ymm9, [rdi + 416]
vmovapd ymm13, [rsi + 32]
vfmadd231pd ymm13, ymm9, [rdi + 192]
vmovapd ymm15, [rdi + 544]
vmovapd [rdi + 2432], ymm3
vmovapd ymm3, ymm1
vfmadd231pd ymm3, ymm15, ymm10
vsubpd ymm8, ymm11, ymm8
vmovapd ymm9, [rdi + 128]
vfmsub231pd ymm8, ymm6, ymm9
vaddpd ymm0, ymm0, ymm8
vmovapd ymm8, ymm12
vfmadd231pd ymm8, ymm7, ymm9
vsubpd ymm12, ymm8, ymm12
vfmsub231pd ymm12, ymm7, ymm9
vaddpd ymm2, ymm2, ymm12
vmovapd ymm7, [rdi + 736]
vmovapd ymm9, [rdi + 2144]
vmovapd ymm12, ymm11
vfmadd231pd ymm12, ymm7, ymm9
vmovapd [rdi + 2464], ymm5
vaddpd ymm5, ymm14, ymm4
vsubpd ymm11, ymm12, ymm11
vfmsub231pd ymm11, ymm7, ymm9
vmovapd ymm7, [rdi + 320]
vmulpd ymm9, ymm7, [rsi + 192]
vaddpd ymm0, ymm0, ymm11
vmovapd ymm11, [rdi + 160]
vmovapd ymm7, ymm8
vfmadd231pd ymm7, ymm6, ymm11
vsubpd ymm8, ymm7, ymm8
vfmsub231pd ymm8, ymm6, ymm11
vaddpd ymm2, ymm2, ymm8
vsubpd ymm6, ymm1, [rsi + 0]
vmovapd ymm8, [rdi + 384]
vfmsub231pd ymm6, ymm8, [rdi + 192]
vmovapd ymm11, [rsi + 96]
vmovapd [rdi + 2144], ymm7
vsubpd ymm7, ymm5, ymm11
vsubpd ymm5, ymm5, ymm14
vsubpd ymm1, ymm3, ymm1
vfmsub231pd ymm1, ymm15, ymm10
vaddpd ymm1, ymm6, ymm1
vmovapd ymm6, [rdi + 224]
vfmadd213pd ymm6, ymm8, ymm13
vsubpd ymm4, ymm4, ymm5
vsubpd ymm5, ymm13, [rsi + 32]
vmovapd ymm10, [rdi + 416]
vfmsub231pd ymm5, ymm10, [rdi + 192]
vmovapd ymm14, [rdi + 512]
vmovapd [rdi + 2496], ymm4
vmovapd ymm4, [rdi + 2400]
vmovapd ymm10, ymm3
vfmadd231pd ymm10, ymm14, ymm4
vaddpd ymm0, ymm0, ymm7
vsubpd ymm13, ymm6, ymm13
vfmsub231pd ymm13, ymm8, [rdi + 224]
vmovapd ymm7, ymm6
vfmadd231pd ymm7, ymm15, ymm4
vaddpd ymm5, ymm5, ymm13
vsubpd ymm3, ymm10, ymm3
vfmsub231pd ymm3, ymm14, ymm4
vmovapd ymm13, [rdi + 352]
vmulpd ymm8, ymm13, [rsi + 192]
vaddpd ymm1, ymm1, ymm3
vsubpd ymm6, ymm7, ymm6
vfmsub231pd ymm6, ymm15, ymm4
vmovapd ymm3, [rdi + 480]
vmovapd ymm4, [rdi + 2464]
vmovapd ymm13, ymm10
vfmadd231pd ymm13, ymm3, ymm4
vaddpd ymm5, ymm5, ymm6
vsubpd ymm10, ymm13, ymm10
vfmsub231pd ymm10, ymm3, ymm4
vmovapd ymm6, ymm7
vfmadd231pd ymm6, ymm14, ymm4
vaddpd ymm15, ymm12, ymm0
vaddpd ymm1, ymm1, ymm10
vmovapd ymm10, [rdi + 448]
vmovapd ymm11, [rsi + 64]
vfmadd231pd ymm11, ymm10, [rdi + 192]
vsubpd ymm7, ymm6, ymm7
vfmsub231pd ymm7, ymm14, ymm4
vaddpd ymm5, ymm5, ymm7
vmovapd ymm7, ymm13
vfmadd231pd ymm7, ymm10, ymm9
vsubpd ymm13, ymm7, ymm13
vfmsub231pd ymm13, ymm10, ymm9
vaddpd ymm1, ymm1, ymm13
vmovapd ymm13, ymm6
vfmadd231pd ymm13, ymm3, ymm9
vsubpd ymm6, ymm13, ymm6
vfmsub231pd ymm6, ymm3, ymm9
vaddpd ymm5, ymm5, ymm6
vmovapd ymm6, [rsi + 96]
vfmadd231pd ymm6, ymm3, [rdi + 192]
vsubpd ymm14, ymm15, [rsi + 128]
vsubpd ymm12, ymm15, ymm12
vsubpd ymm0, ymm0, ymm12
vaddpd ymm2, ymm2, ymm14
vmovapd ymm12, [rdi + 416]
vmovapd ymm14, ymm7
vfmadd231pd ymm14, ymm12, ymm8
vmovapd ymm15, ymm13
vfmadd231pd ymm15, ymm10, ymm8
vsubpd ymm7, ymm14, ymm7
vfmsub231pd ymm7, ymm12, ymm8
vaddpd ymm1, ymm1, ymm7
vmovapd ymm7, [rdi + 224]
vmovapd [rdi + 2400], ymm0
vmovapd ymm0, ymm11
vfmadd231pd ymm0, ymm12, ymm7
vsubpd ymm13, ymm15, ymm13
vfmsub231pd ymm13, ymm10, ymm8
vaddpd ymm5, ymm5, ymm13
vmovapd ymm13, ymm6
vfmadd231pd ymm13, ymm10, ymm7
vsubpd ymm14, ymm14, [rsi + 0]
vmovapd [rdi + 2528], ymm1
vsubpd ymm1, ymm11, [rsi + 64]
vfmsub231pd ymm1, ymm10, [rdi + 192]
vaddpd ymm4, ymm2, [rdi + 2144]
vsubpd ymm11, ymm0, ymm11
vfmsub231pd ymm11, ymm12, ymm7
vaddpd ymm1, ymm1, ymm11
vaddpd ymm5, ymm5, ymm14
vsubpd ymm11, ymm6, [rsi + 96]
vfmsub231pd ymm11, ymm3, [rdi + 192]
vsubpd ymm14, ymm4, [rsi + 160]
vsubpd ymm4, ymm4, [rdi + 2144]
vsubpd ymm6, ymm13, ymm6
vfmsub231pd ymm6, ymm10, ymm7
vaddpd ymm6, ymm11, ymm6
vmovapd ymm11, [rdi + 384]
vmovapd ymm10, [rdi + 256]
vmovapd ymm7, ymm0
vfmadd231pd ymm7, ymm11, ymm10
vsubpd ymm0, ymm7, ymm0
vfmsub231pd ymm0, ymm11, ymm10
vsubpd ymm2, ymm2, ymm4
vmovapd ymm4, [rdi + 2368]
vfmadd132pd ymm14, ymm4, [rsi + 192]
vaddpd ymm4, ymm15, ymm5
vmovapd [rdi + 2144], ymm2
vmovapd ymm2, ymm13
vfmadd231pd ymm2, ymm12, ymm10
vaddpd ymm0, ymm1, ymm0
vmovapd ymm1, [rsi + 0]
vaddpd ymm3, ymm14, ymm1
vsubpd ymm13, ymm2, ymm13
vsubpd ymm11, ymm4, [rsi + 32]
vsubpd ymm4, ymm4, ymm15
vsubpd ymm3, ymm3, ymm1
vfmsub231pd ymm13, ymm12, ymm10
vsubpd ymm4, ymm5, ymm4
vsubpd ymm14, ymm14, ymm3
vaddpd ymm3, ymm3, [rdi + 2304]
vaddpd ymm6, ymm6, ymm13
vmovapd ymm5, [rdi + 544]
vmovapd ymm13, [rdi + 2464]
vmovapd ymm15, ymm7
vfmadd231pd ymm15, ymm5, ymm13
vsubpd ymm7, ymm15, ymm7
vfmsub231pd ymm7, ymm5, ymm13
vaddpd ymm0, ymm0, ymm7
vmovapd ymm7, [rdi + 384]
vmovapd ymm13, [rdi + 288]
vmovapd [rdi + 2304], ymm3
vmovapd ymm3, ymm2
vfmadd231pd ymm3, ymm7, ymm13
vsubpd ymm2, ymm3, ymm2
vfmsub231pd ymm2, ymm7, ymm13
vaddpd ymm2, ymm6, ymm2
vmovapd ymm6, [rdi + 512]
vmovapd [rdi + 2368], ymm14
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm6, ymm9
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm6, ymm9
vaddpd ymm0, ymm0, ymm15
vmovapd ymm15, ymm3
vfmadd231pd ymm15, ymm5, ymm9
vsubpd ymm3, ymm15, ymm3
vfmsub231pd ymm3, ymm5, ymm9
vaddpd ymm2, ymm2, ymm3
vmovapd ymm3, [rdi + 480]
vmovapd ymm9, ymm14
vfmadd231pd ymm9, ymm3, ymm8
vsubpd ymm14, ymm9, ymm14
vfmsub231pd ymm14, ymm3, ymm8
vaddpd ymm0, ymm0, ymm14
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm6, ymm8
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm6, ymm8
vaddpd ymm2, ymm2, ymm15
vmovapd ymm15, [rsi + 128]
vfmadd231pd ymm15, ymm6, [rdi + 192]
vmovapd [rdi + 2464], ymm4
vsubpd ymm4, ymm15, [rsi + 128]
vfmsub231pd ymm4, ymm6, [rdi + 192]
vmovapd ymm1, [rsi + 160]
vfmadd231pd ymm1, ymm5, [rdi + 192]
vsubpd ymm13, ymm1, [rsi + 160]
vfmsub231pd ymm13, ymm5, [rdi + 192]
vmovapd ymm5, [rdi + 2080]
vsubpd ymm7, ymm5, [rdi + 2272]
vmovapd ymm5, [rdi + 224]
vfmadd213pd ymm5, ymm3, ymm15
vsubpd ymm15, ymm5, ymm15
vfmsub231pd ymm15, ymm3, [rdi + 224]
vaddpd ymm4, ymm4, ymm15
vaddpd ymm0, ymm0, ymm11
vmovapd ymm11, [rdi + 224]
vfmadd213pd ymm11, ymm6, ymm1
vsubpd ymm1, ymm11, ymm1
vfmsub231pd ymm1, ymm6, [rdi + 224]
vaddpd ymm1, ymm13, ymm1
vmovapd ymm6, [rdi + 448]
vmovapd ymm13, ymm5
vfmadd231pd ymm13, ymm6, ymm10
vsubpd ymm5, ymm13, ymm5
vfmsub231pd ymm5, ymm6, ymm10
vaddpd ymm4, ymm4, ymm5
vmovapd ymm5, ymm11
vfmadd231pd ymm5, ymm3, ymm10
vsubpd ymm11, ymm5, ymm11
vfmsub231pd ymm11, ymm3, ymm10
vaddpd ymm1, ymm1, ymm11
vmovapd ymm3, [rdi + 288]
vfmadd213pd ymm3, ymm12, ymm13
vsubpd ymm13, ymm3, ymm13
vfmsub231pd ymm13, ymm12, [rdi + 288]
vaddpd ymm10, ymm9, ymm0
vaddpd ymm4, ymm4, ymm13
vmovapd ymm11, [rdi + 288]
vfmadd213pd ymm11, ymm6, ymm5
vsubpd ymm5, ymm11, ymm5
vfmsub231pd ymm5, ymm6, [rdi + 288]
vaddpd ymm1, ymm1, ymm5
vmovapd ymm5, [rdi + 384]
vmovapd ymm6, [rdi + 320]
vfmadd213pd ymm6, ymm5, ymm3
vsubpd ymm3, ymm6, ymm3
vfmsub231pd ymm3, ymm5, [rdi + 320]
vaddpd ymm3, ymm4, ymm3
vmovapd ymm4, [rdi + 320]
vfmadd213pd ymm4, ymm12, ymm11
vsubpd ymm11, ymm4, ymm11
vfmsub231pd ymm11, ymm12, [rdi + 320]
vaddpd ymm1, ymm1, ymm11
vmovapd ymm11, [rdi + 544]
vmovapd ymm12, ymm6
vfmadd231pd ymm12, ymm11, ymm8
vsubpd ymm13, ymm10, [rsi + 64]
vsubpd ymm9, ymm10, ymm9
vsubpd ymm6, ymm12, ymm6
vmovapd ymm10, [rdi + 1920]
vsubpd ymm15, ymm10, [rdi + 1984]
vfmsub231pd ymm6, ymm11, ymm8
vmovapd ymm8, [rdi + 2208]
vsubpd ymm11, ymm8, [rdi + 2336]
vmovapd ymm8, [rdi + 2240]
vsubpd ymm10, ymm8, [rdi + 2048]
vaddpd ymm3, ymm3, ymm6
vmovapd ymm6, [rdi + 352]
vmovapd ymm8, ymm4
vfmadd231pd ymm8, ymm5, ymm6
vmovapd ymm6, [rdi + 2016]
vsubpd ymm5, ymm6, [rdi + 2176]
vsubpd ymm0, ymm0, ymm9
vaddpd ymm2, ymm2, ymm13
vsubpd ymm4, ymm8, ymm4
vmovapd ymm9, [rdi + 1952]
vsubpd ymm13, ymm9, [rdi + 2112]
vmovapd ymm6, [rdi + 384]
vfmsub231pd ymm4, ymm6, [rdi + 352]
vmulpd ymm6, ymm10, [rsi + 192]
vaddpd ymm9, ymm7, ymm7
vaddpd ymm1, ymm1, ymm4
vmovapd ymm4, [rsi + 224]
vmovapd [rdi + 2560], ymm0
vmulpd ymm0, ymm5, ymm4
vaddpd ymm4, ymm14, ymm2
vmovapd [rdi + 2592], ymm8
vmulpd ymm8, ymm13, [rsi + 224]
vmovapd [rdi + 2624], ymm1
vmovapd ymm1, [rsi + 0]
vfmadd231pd ymm1, ymm15, ymm8
vmovapd [rdi + 2656], ymm7
vmovapd ymm7, [rsi + 32]
vfmadd231pd ymm7, ymm11, ymm8
vmovapd [rdi + 2688], ymm9
vsubpd ymm9, ymm1, [rsi + 0]
vmovapd [rdi + 2720], ymm6
vsubpd ymm6, ymm4, [rsi + 96]
vsubpd ymm4, ymm4, ymm14
vfmsub231pd ymm9, ymm15, ymm8
vsubpd ymm2, ymm2, ymm4
vaddpd ymm3, ymm3, ymm6
vmovapd ymm4, ymm1
vfmadd231pd ymm4, ymm11, ymm0
vmovapd ymm6, ymm7
vfmadd231pd ymm6, ymm10, ymm0
vsubpd ymm14, ymm7, [rsi + 32]
vsubpd ymm1, ymm4, ymm1
vmovapd [rdi + 2752], ymm2
vmovapd ymm2, [rsi + 192]
vmovapd [rdi + 2784], ymm12
vmulpd ymm12, ymm5, ymm2
vmovapd [rdi + 2816], ymm12
vmulpd ymm12, ymm13, ymm2
vfmsub231pd ymm14, ymm11, ymm8
vfmsub231pd ymm1, ymm11, ymm0
vsubpd ymm7, ymm6, ymm7
vaddpd ymm2, ymm15, ymm15
vaddpd ymm1, ymm9, ymm1
vfmsub231pd ymm7, ymm10, ymm0
vmovapd ymm0, [rdi + 2720]
vmovapd ymm9, ymm4
vfmadd231pd ymm9, ymm10, ymm0
vaddpd ymm0, ymm3, [rdi + 2784]
vaddpd ymm7, ymm14, ymm7
vsubpd ymm4, ymm9, ymm4
vfmsub231pd ymm4, ymm10, [rdi + 2720]
vaddpd ymm1, ymm1, ymm4
vmovapd ymm4, [rdi + 2688]
vmovapd ymm14, ymm6
vfmadd231pd ymm14, ymm15, ymm4
vsubpd ymm4, ymm0, [rsi + 128]
vsubpd ymm0, ymm0, [rdi + 2784]
vsubpd ymm6, ymm14, ymm6
vsubpd ymm14, ymm14, [rsi + 32]
vfmsub231pd ymm6, ymm15, [rdi + 2688]
vaddpd ymm6, ymm7, ymm6
vmovapd ymm7, [rdi + 2656]
vmovapd [rdi + 2720], ymm14
vmovapd ymm14, ymm9
vfmadd231pd ymm14, ymm7, ymm7
vsubpd ymm0, ymm3, ymm0
vaddpd ymm4, ymm4, [rdi + 2624]
vmovapd ymm3, [rsi + 64]
vfmadd231pd ymm3, ymm10, ymm8
vmovapd [rdi + 2624], ymm0
vmovapd ymm0, [rsi + 96]
vfmadd231pd ymm0, ymm5, ymm8
vsubpd ymm9, ymm14, ymm9
vsubpd ymm14, ymm14, [rsi + 0]
vmovapd ymm7, [rsi + 128]
vfmadd231pd ymm7, ymm13, ymm12
vmovapd [rdi + 2784], ymm13
vmovapd ymm13, [rdi + 2656]
vfmsub231pd ymm9, ymm13, ymm13
vaddpd ymm13, ymm11, ymm11
vaddpd ymm1, ymm1, ymm9
vsubpd ymm9, ymm3, [rsi + 64]
vfmsub231pd ymm9, ymm10, ymm8
vmovapd [rdi + 2656], ymm1
vmovapd ymm1, [rdi + 2816]
vmovapd [rdi + 2848], ymm13
vmovapd ymm13, ymm3
vfmadd231pd ymm13, ymm5, ymm1
vaddpd ymm1, ymm4, [rdi + 2592]
vsubpd ymm3, ymm13, ymm3
vfmsub231pd ymm3, ymm5, [rdi + 2816]
vaddpd ymm6, ymm6, ymm14
vsubpd ymm14, ymm0, [rsi + 96]
vfmsub231pd ymm14, ymm5, ymm8
vaddpd ymm3, ymm9, ymm3
vmovapd ymm8, [rdi + 2688]
vmovapd ymm9, ymm0
vfmadd231pd ymm9, ymm10, ymm8
vsubpd ymm0, ymm9, ymm0
vfmsub231pd ymm0, ymm10, ymm8
vaddpd ymm0, ymm14, ymm0
vmovapd ymm14, ymm13
vfmadd231pd ymm14, ymm11, ymm8
vsubpd ymm13, ymm14, ymm13
vfmsub231pd ymm13, ymm11, ymm8
vmovapd [rdi + 2816], ymm6
vsubpd ymm6, ymm1, [rsi + 160]
vsubpd ymm1, ymm1, [rdi + 2592]
vaddpd ymm3, ymm3, ymm13
vmovapd ymm13, ymm9
vfmadd231pd ymm13, ymm11, ymm2
vsubpd ymm9, ymm13, ymm9
vfmsub231pd ymm9, ymm11, ymm2
vaddpd ymm0, ymm0, ymm9
vmovapd ymm9, ymm14
vfmadd231pd ymm9, ymm15, ymm15
vsubpd ymm14, ymm9, ymm14
vfmsub231pd ymm14, ymm15, ymm15
vaddpd ymm3, ymm3, ymm14
vsubpd ymm14, ymm7, [rsi + 128]
vmovapd ymm15, [rdi + 2784]
vfmsub231pd ymm14, ymm15, ymm12
vsubpd ymm1, ymm4, ymm1
vmovapd ymm4, [rdi + 2528]
vfmadd132pd ymm6, ymm4, [rsi + 192]
vsubpd ymm13, ymm13, [rsi + 96]
vmovapd ymm4, [rsi + 160]
vfmadd231pd ymm4, ymm15, ymm8
vaddpd ymm12, ymm6, [rsi + 0]
vsubpd ymm9, ymm9, [rsi + 64]
vmovapd ymm15, ymm7
vfmadd231pd ymm15, ymm5, ymm8
vsubpd ymm8, ymm4, [rsi + 160]
vmovapd [rdi + 2528], ymm1
vmovapd ymm1, [rdi + 2784]
vfmsub231pd ymm8, ymm1, [rdi + 2688]
vsubpd ymm7, ymm15, ymm7
vfmsub231pd ymm7, ymm5, [rdi + 2688]
vaddpd ymm3, ymm3, [rdi + 2720]
vaddpd ymm7, ymm14, ymm7
vmovapd ymm1, ymm4
vfmadd231pd ymm1, ymm5, ymm2
vsubpd ymm4, ymm1, ymm4
vfmsub231pd ymm4, ymm5, ymm2
vaddpd ymm4, ymm8, ymm4
vmovapd ymm5, ymm15
vfmadd231pd ymm5, ymm10, ymm2
vsubpd ymm12, ymm12, [rsi + 0]
vaddpd ymm0, ymm0, ymm9
vsubpd ymm15, ymm5, ymm15
vfmsub231pd ymm15, ymm10, ymm2
vaddpd ymm7, ymm7, ymm15
vmovapd ymm2, [rdi + 2848]
vmovapd ymm8, ymm1
vfmadd231pd ymm8, ymm10, ymm2
vsubpd ymm1, ymm8, ymm1
vfmsub231pd ymm1, ymm10, ymm2
vaddpd ymm1, ymm4, ymm1
vmovapd ymm2, ymm5
vfmadd231pd ymm2, ymm11, ymm11
vsubpd ymm5, ymm2, ymm5
vfmsub231pd ymm5, ymm11, ymm11
vsubpd ymm6, ymm6, ymm12
vaddpd ymm12, ymm12, [rdi + 2464]
vaddpd ymm5, ymm7, ymm5
vsubpd ymm2, ymm2, [rsi + 128]
vsubpd ymm8, ymm8, [rsi + 160]
vmovapd ymm4, [rdi + 2432]
vsubpd ymm7, ymm4, [rdi + 2560]
vmovapd ymm9, [rdi + 2496]
vsubpd ymm10, ymm9, [rdi + 2752]
vmovapd ymm11, [rdi + 2400]
vsubpd ymm14, ymm11, [rdi + 2624]
vmovapd ymm15, [rdi + 2368]
vmovapd [rdi + 2464], ymm3
vsubpd ymm3, ymm15, ymm6
vmovapd [rdi + 2592], ymm0
vmovapd ymm0, [rdi + 2304]
vsubpd ymm11, ymm0, ymm12
vaddpd ymm5, ymm5, ymm13
vaddpd ymm1, ymm1, ymm2
vmovapd ymm2, [rsi + 192]
vfmadd213pd ymm8, ymm2, [rdi + 2656]
vmovapd ymm13, [rdi + 2144]
vmovapd [rdi + 2656], ymm5
vsubpd ymm5, ymm13, [rdi + 2528]
vmovapd [rdi + 2688], ymm1
vaddpd ymm1, ymm7, ymm7
vmovapd [rdi + 2720], ymm8
vmulpd ymm8, ymm14, [rsi + 224]
vmulpd ymm13, ymm10, ymm2
vaddpd ymm6, ymm15, ymm6
vaddpd ymm0, ymm0, ymm12
vaddpd ymm12, ymm3, ymm3
vmulpd ymm15, ymm14, ymm2
vmovapd [rdi + 2304], ymm0
vaddpd ymm0, ymm11, ymm11
vmovapd [rdi + 2368], ymm1
vmulpd ymm1, ymm5, ymm2
vmovapd ymm2, [rsi + 128]
vfmadd231pd ymm2, ymm5, ymm1
vmovapd [rdi + 2784], ymm0
vsubpd ymm0, ymm2, [rsi + 128]
vaddpd ymm4, ymm4, [rdi + 2560]
vmovapd [rdi + 2432], ymm4
vmulpd ymm4, ymm5, [rsi + 224]
vfmsub231pd ymm0, ymm5, ymm1
vaddpd ymm9, ymm9, [rdi + 2752]
vmovapd ymm1, [rdi + 2624]
vaddpd ymm1, ymm1, [rdi + 2400]
vmovapd [rdi + 2400], ymm9
vmovapd ymm9, [rsi + 0]
vfmadd231pd ymm9, ymm11, ymm4
vmovapd [rdi + 2496], ymm1
vsubpd ymm1, ymm9, [rsi + 0]
vfmsub231pd ymm1, ymm11, ymm4
vmovapd [rdi + 2560], ymm0
vmovapd ymm0, [rdi + 2528]
vaddpd ymm0, ymm0, [rdi + 2144]
vmovapd [rdi + 2144], ymm0
vmovapd ymm0, [rsi + 32]
vfmadd231pd ymm0, ymm7, ymm4
vmovapd [rdi + 2528], ymm2
vsubpd ymm2, ymm0, [rsi + 32]
vfmsub231pd ymm2, ymm7, ymm4
vmovapd [rdi + 2624], ymm15
vaddpd ymm15, ymm6, ymm6
vmovapd [rdi + 2752], ymm15
vmovapd ymm15, ymm9
vfmadd231pd ymm15, ymm7, ymm8
vsubpd ymm9, ymm15, ymm9
vfmsub231pd ymm9, ymm7, ymm8
vaddpd ymm1, ymm1, ymm9
vmovapd ymm9, ymm0
vfmadd231pd ymm9, ymm10, ymm8
vsubpd ymm0, ymm9, ymm0
vfmsub231pd ymm0, ymm10, ymm8
vaddpd ymm0, ymm2, ymm0
vmovapd ymm2, ymm15
vfmadd231pd ymm2, ymm10, ymm13
vsubpd ymm15, ymm2, ymm15
vfmsub231pd ymm15, ymm10, ymm13
vaddpd ymm1, ymm1, ymm15
vmovapd ymm8, ymm9
vfmadd231pd ymm8, ymm11, ymm12
vsubpd ymm9, ymm8, ymm9
vfmsub231pd ymm9, ymm11, ymm12
vaddpd ymm0, ymm0, ymm9
vmovapd ymm9, ymm2
vfmadd231pd ymm9, ymm3, ymm3
vsubpd ymm2, ymm9, ymm2
vfmsub231pd ymm2, ymm3, ymm3
vaddpd ymm1, ymm1, ymm2
vsubpd ymm9, ymm9, [rsi + 0]
vsubpd ymm8, ymm8, [rsi + 32]
vmovapd ymm2, [rsi + 64]
vfmadd231pd ymm2, ymm10, ymm4
vmovapd ymm3, [rsi + 96]
vfmadd231pd ymm3, ymm14, ymm4
vsubpd ymm13, ymm2, [rsi + 64]
vfmsub231pd ymm13, ymm10, ymm4
vsubpd ymm15, ymm3, [rsi + 96]
vfmsub231pd ymm15, ymm14, ymm4
vmovapd ymm4, [rdi + 2624]
vmovapd [rdi + 2848], ymm6
vmovapd ymm6, ymm2
vfmadd231pd ymm6, ymm14, ymm4
vsubpd ymm2, ymm6, ymm2
vfmsub231pd ymm2, ymm14, ymm4
vaddpd ymm2, ymm13, ymm2
vmovapd ymm4, ymm3
vfmadd231pd ymm4, ymm10, ymm12
vsubpd ymm3, ymm4, ymm3
vfmsub231pd ymm3, ymm10, ymm12
vaddpd ymm3, ymm15, ymm3
vaddpd ymm0, ymm0, ymm9
vmovapd ymm9, ymm6
vfmadd231pd ymm9, ymm7, ymm12
vsubpd ymm6, ymm9, ymm6
vfmsub231pd ymm6, ymm7, ymm12
vaddpd ymm2, ymm2, ymm6
vmovapd ymm6, [rdi + 2784]
vmovapd ymm13, ymm4
vfmadd231pd ymm13, ymm7, ymm6
vsubpd ymm4, ymm13, ymm4
vfmsub231pd ymm4, ymm7, ymm6
vaddpd ymm3, ymm3, ymm4
vmovapd ymm4, ymm9
vfmadd231pd ymm4, ymm11, ymm11
vsubpd ymm9, ymm4, ymm9
vfmsub231pd ymm9, ymm11, ymm11
vaddpd ymm2, ymm2, ymm9
vsubpd ymm4, ymm4, [rsi + 64]
vmovapd ymm9, [rsi + 160]
vfmadd231pd ymm9, ymm5, ymm12
vmovapd ymm11, [rdi + 2528]
vfmadd231pd ymm11, ymm14, ymm12
vsubpd ymm13, ymm13, [rsi + 96]
vsubpd ymm15, ymm9, [rsi + 160]
vfmsub231pd ymm15, ymm5, ymm12
vmovapd ymm5, ymm9
vfmadd231pd ymm5, ymm14, ymm6
vmovapd [rdi + 2624], ymm0
vsubpd ymm0, ymm11, [rdi + 2528]
vfmsub231pd ymm0, ymm14, ymm12
vaddpd ymm0, ymm0, [rdi + 2560]
vmovapd ymm12, ymm11
vfmadd231pd ymm12, ymm10, ymm6
vaddpd ymm2, ymm2, ymm8
vaddpd ymm3, ymm3, ymm4
vmovapd ymm4, [rdi + 2368]
vfmadd213pd ymm4, ymm10, ymm5
vmovapd ymm8, ymm12
vfmadd231pd ymm8, ymm7, ymm7
vsubpd ymm9, ymm5, ymm9
vfmsub231pd ymm9, ymm14, ymm6
vaddpd ymm9, ymm15, ymm9
vmovapd ymm14, [rdi + 2144]
vmulpd ymm15, ymm14, [rsi + 224]
vsubpd ymm11, ymm12, ymm11
vfmsub231pd ymm11, ymm10, ymm6
vaddpd ymm0, ymm0, ymm11
vmovapd ymm6, [rdi + 2304]
vmovapd ymm11, [rsi + 0]
vfmadd231pd ymm11, ymm6, ymm15
vsubpd ymm5, ymm4, ymm5
vfmsub231pd ymm5, ymm10, [rdi + 2368]
vaddpd ymm5, ymm9, ymm5
vmovapd ymm9, [rdi + 2432]
vmovapd ymm10, [rsi + 32]
vfmadd231pd ymm10, ymm9, ymm15
vsubpd ymm12, ymm8, ymm12
vfmsub231pd ymm12, ymm7, ymm7
vaddpd ymm0, ymm0, ymm12
vmovapd ymm7, [rdi + 2496]
vmulpd ymm12, ymm7, [rsi + 224]
vsubpd ymm8, ymm8, [rsi + 128]
vsubpd ymm4, ymm4, [rsi + 160]
vmovapd [rdi + 2368], ymm3
vmovapd ymm3, ymm11
vfmadd231pd ymm3, ymm9, ymm12
vmovapd [rdi + 2528], ymm2
vmovapd ymm2, [rdi + 2400]
vmovapd ymm14, ymm10
vfmadd231pd ymm14, ymm2, ymm12
vsubpd ymm7, ymm11, [rsi + 0]
vfmsub231pd ymm7, ymm6, ymm15
vsubpd ymm6, ymm10, [rsi + 32]
vfmsub231pd ymm6, ymm9, ymm15
vaddpd ymm0, ymm0, ymm13
vsubpd ymm11, ymm3, ymm11
vfmsub231pd ymm11, ymm9, ymm12
vmovapd ymm13, [rsi + 192]
vmovapd [rdi + 2560], ymm0
vmulpd ymm0, ymm2, ymm13
vaddpd ymm5, ymm5, ymm8
vfmadd231pd ymm1, ymm4, ymm13
vaddpd ymm7, ymm7, ymm11
vmovapd ymm4, ymm3
vfmadd231pd ymm4, ymm2, ymm0
vsubpd ymm10, ymm14, ymm10
vfmsub231pd ymm10, ymm2, ymm12
vaddpd ymm6, ymm6, ymm10
vmovapd ymm8, [rdi + 2304]
vmovapd ymm10, [rdi + 2752]
vmovapd ymm11, ymm14
vfmadd231pd ymm11, ymm8, ymm10
vsubpd ymm3, ymm4, ymm3
vsubpd ymm14, ymm11, ymm14
vmovapd ymm12, [rdi + 2848]
vmovapd [rdi + 2784], ymm1
vmovapd ymm1, ymm4
vfmadd231pd ymm1, ymm12, ymm12
vmovapd [rdi + 2880], ymm5
vmovapd ymm5, [rsi + 64]
vfmadd231pd ymm5, ymm2, ymm15
vfmsub231pd ymm3, ymm2, ymm0
vfmsub231pd ymm14, ymm8, ymm10
vsubpd ymm4, ymm1, ymm4
vsubpd ymm1, ymm1, [rsi + 0]
vaddpd ymm3, ymm7, ymm3
vaddpd ymm6, ymm6, ymm14
vfmsub231pd ymm4, ymm12, ymm12
vmovapd ymm0, [rdi + 2496]
vmovapd ymm7, [rsi + 96]
vfmadd231pd ymm7, ymm0, ymm15
vaddpd ymm3, ymm3, ymm4
vsubpd ymm4, ymm5, [rsi + 64]
vmulpd ymm12, ymm0, ymm13
vmovapd ymm14, ymm7
vfmadd231pd ymm14, ymm2, ymm10
vfmsub231pd ymm4, ymm2, ymm15
vmovapd [rdi + 2848], ymm3
vsubpd ymm3, ymm7, [rsi + 96]
vmovapd ymm13, ymm5
vfmadd231pd ymm13, ymm0, ymm12
vsubpd ymm7, ymm14, ymm7
vfmsub231pd ymm3, ymm0, ymm15
vsubpd ymm5, ymm13, ymm5
vfmsub231pd ymm7, ymm2, ymm10
vaddpd ymm15, ymm8, ymm8
vaddpd ymm1, ymm6, ymm1
vfmsub231pd ymm5, ymm0, ymm12
vaddpd ymm3, ymm3, ymm7
vmovapd ymm6, ymm13
vfmadd231pd ymm6, ymm9, ymm10
vaddpd ymm4, ymm4, ymm5
vsubpd ymm13, ymm6, ymm13
vmovapd ymm5, ymm6
vfmadd231pd ymm5, ymm8, ymm8
vmovapd ymm7, [rdi + 2144]
vmulpd ymm12, ymm7, [rsi + 192]
vfmsub231pd ymm13, ymm9, ymm10
vsubpd ymm6, ymm5, ymm6
vmovapd ymm10, [rsi + 128]
vfmadd231pd ymm10, ymm7, ymm12
vaddpd ymm4, ymm4, ymm13
vmovapd ymm13, ymm14
vfmadd231pd ymm13, ymm9, ymm15
vfmsub231pd ymm6, ymm8, ymm8
vsubpd ymm8, ymm10, [rsi + 128]
vmovapd [rdi + 2304], ymm15
vaddpd ymm15, ymm11, ymm1
vsubpd ymm14, ymm13, ymm14
vfmsub231pd ymm8, ymm7, ymm12
vfmsub231pd ymm14, ymm9, [rdi + 2304]
vaddpd ymm4, ymm4, ymm6
vaddpd ymm3, ymm3, ymm14
vmovapd ymm6, [rdi + 2752]
vmovapd ymm12, [rsi + 160]
vfmadd231pd ymm12, ymm7, ymm6
vsubpd ymm14, ymm15, [rsi + 32]
vsubpd ymm11, ymm15, ymm11
vsubpd ymm1, ymm1, ymm11
vaddpd ymm4, ymm4, ymm14
vmovapd ymm11, ymm10
vfmadd231pd ymm11, ymm0, ymm6
vmovapd ymm14, [rdi + 2304]
vmovapd ymm15, ymm12
vfmadd231pd ymm15, ymm0, ymm14
vmovapd [rdi + 2912], ymm1
vsubpd ymm1, ymm12, [rsi + 160]
vsubpd ymm10, ymm11, ymm10
vfmsub231pd ymm10, ymm0, ymm6
vfmsub231pd ymm1, ymm7, ymm6
vaddpd ymm8, ymm8, ymm10
vsubpd ymm12, ymm15, ymm12
vfmsub231pd ymm12, ymm0, ymm14
vaddpd ymm1, ymm1, ymm12
vmovapd ymm0, ymm11
vfmadd231pd ymm0, ymm2, ymm14
vsubpd ymm11, ymm0, ymm11
vfmsub231pd ymm11, ymm2, ymm14
vaddpd ymm6, ymm5, ymm4
vaddpd ymm8, ymm8, ymm11
vmovapd ymm7, [rdi + 2624]
vmovapd ymm10, [rsi + 160]
vfmadd231pd ymm10, ymm7, [rdi + 1120]
vaddpd ymm11, ymm9, ymm9
vsubpd ymm12, ymm6, [rsi + 64]
vsubpd ymm5, ymm6, ymm5
vsubpd ymm4, ymm4, ymm5
vaddpd ymm3, ymm3, ymm12
vmovapd ymm5, ymm15
vfmadd231pd ymm5, ymm2, ymm11
vmovapd ymm6, ymm0
vfmadd231pd ymm6, ymm9, ymm9
vsubpd ymm15, ymm5, ymm15
vfmsub231pd ymm15, ymm2, ymm11
vaddpd ymm1, ymm1, ymm15
vmovapd ymm2, [rsi + 0]
vfmadd231pd ymm2, ymm7, [rdi + 960]
vsubpd ymm0, ymm6, ymm0
vfmsub231pd ymm0, ymm9, ymm9
vaddpd ymm0, ymm8, ymm0
vmovapd ymm8, [rdi + 2528]
vmovapd ymm9, [rdi + 1312]
vmovapd ymm11, ymm10
vfmadd231pd ymm11, ymm8, ymm9
vsubpd ymm12, ymm10, [rsi + 160]
vfmsub231pd ymm12, ymm7, [rdi + 1120]
vsubpd ymm10, ymm11, ymm10
vfmsub231pd ymm10, ymm8, ymm9
vaddpd ymm9, ymm13, ymm3
vaddpd ymm10, ymm12, ymm10
vsubpd ymm12, ymm9, [rsi + 96]
vsubpd ymm9, ymm9, ymm13
vsubpd ymm3, ymm3, ymm9
vaddpd ymm0, ymm0, ymm12
vmovapd ymm9, [rdi + 1152]
vmovapd ymm12, ymm2
vfmadd231pd ymm12, ymm8, ymm9
vmovapd ymm13, [rdi + 2368]
vmovapd ymm14, [rdi + 1504]
vmovapd ymm15, ymm11
vfmadd231pd ymm15, ymm13, ymm14
vmovapd [rdi + 2144], ymm3
vsubpd ymm3, ymm2, [rsi + 0]
vfmsub231pd ymm3, ymm7, [rdi + 960]
vsubpd ymm2, ymm12, ymm2
vfmsub231pd ymm2, ymm8, ymm9
vaddpd ymm2, ymm3, ymm2
vsubpd ymm11, ymm15, ymm11
vfmsub231pd ymm11, ymm13, ymm14
vmovapd ymm3, [rdi + 1344]
vmovapd ymm9, ymm12
vfmadd231pd ymm9, ymm13, ymm3
vaddpd ymm10, ymm10, ymm11
vsubpd ymm12, ymm9, ymm12
vfmsub231pd ymm12, ymm13, ymm3
vmovapd ymm3, [rdi + 2560]
vmovapd ymm11, [rdi + 1696]
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm3, ymm11
vmovapd [rdi + 2304], ymm4
vaddpd ymm4, ymm6, ymm0
vaddpd ymm2, ymm2, ymm12
vmovapd ymm12, [rdi + 1536]
vmovapd ymm13, ymm9
vfmadd231pd ymm13, ymm3, ymm12
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm3, ymm11
vaddpd ymm10, ymm10, ymm15
vmovapd ymm11, [rdi + 2880]
vmovapd ymm15, [rdi + 1888]
vfmadd213pd ymm15, ymm11, ymm14
vsubpd ymm9, ymm13, ymm9
vfmsub231pd ymm9, ymm3, ymm12
vaddpd ymm2, ymm2, ymm9
vmovapd ymm9, [rdi + 1728]
vfmadd213pd ymm9, ymm11, ymm13
vsubpd ymm14, ymm15, ymm14
vfmsub231pd ymm14, ymm11, [rdi + 1888]
vaddpd ymm10, ymm10, ymm14
vmovapd ymm12, [rdi + 2784]
vmovapd ymm14, [rdi + 928]
vfmadd213pd ymm14, ymm12, ymm15
vsubpd ymm3, ymm4, [rsi + 128]
vsubpd ymm4, ymm4, ymm6
vsubpd ymm13, ymm9, ymm13
vfmsub231pd ymm13, ymm11, [rdi + 1728]
vaddpd ymm2, ymm2, ymm13
vmovapd ymm6, [rdi + 768]
vfmadd213pd ymm6, ymm12, ymm9
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm12, [rdi + 928]
vaddpd ymm10, ymm10, ymm15
vmovapd ymm13, [rsi + 32]
vfmadd231pd ymm13, ymm7, [rdi + 992]
vsubpd ymm9, ymm6, ymm9
vfmsub231pd ymm9, ymm12, [rdi + 768]
vaddpd ymm2, ymm2, ymm9
vmovapd ymm9, [rsi + 64]
vfmadd231pd ymm9, ymm7, [rdi + 1024]
vsubpd ymm0, ymm0, ymm4
vaddpd ymm1, ymm1, ymm3
vmovapd ymm3, [rdi + 1184]
vfmadd213pd ymm3, ymm8, ymm13
vmovapd ymm4, [rsi + 96]
vfmadd231pd ymm4, ymm7, [rdi + 1056]
vsubpd ymm14, ymm14, [rsi + 160]
vsubpd ymm15, ymm13, [rsi + 32]
vfmsub231pd ymm15, ymm7, [rdi + 992]
vsubpd ymm13, ymm3, ymm13
vfmsub231pd ymm13, ymm8, [rdi + 1184]
vaddpd ymm13, ymm15, ymm13
vmovapd ymm15, [rdi + 1216]
vfmadd213pd ymm15, ymm8, ymm9
vmovapd [rdi + 2400], ymm0
vaddpd ymm0, ymm5, ymm1
vmovapd [rdi + 2432], ymm10
vsubpd ymm10, ymm0, [rsi + 160]
vsubpd ymm0, ymm0, ymm5
vsubpd ymm0, ymm1, ymm0
vmovapd ymm1, [rsi + 192]
vfmadd213pd ymm10, ymm1, [rdi + 2848]
vmovapd ymm5, ymm6
vfmadd231pd ymm5, ymm14, ymm1
vsubpd ymm6, ymm5, ymm6
vfmsub231pd ymm6, ymm14, ymm1
vaddpd ymm2, ymm2, ymm6
vsubpd ymm6, ymm9, [rsi + 64]
vfmsub231pd ymm6, ymm7, [rdi + 1024]
vaddpd ymm14, ymm10, [rsi + 0]
vsubpd ymm9, ymm15, ymm9
vfmsub231pd ymm9, ymm8, [rdi + 1216]
vmovapd [rdi + 2496], ymm0
vmovapd ymm0, [rdi + 2368]
vmovapd ymm1, [rdi + 1376]
vmovapd ymm8, ymm3
vfmadd231pd ymm8, ymm0, ymm1
vaddpd ymm6, ymm6, ymm9
vsubpd ymm3, ymm8, ymm3
vfmsub231pd ymm3, ymm0, ymm1
vmovapd ymm1, [rdi + 1408]
vmovapd ymm9, ymm15
vfmadd231pd ymm9, ymm0, ymm1
vaddpd ymm3, ymm13, ymm3
vsubpd ymm15, ymm9, ymm15
vfmsub231pd ymm15, ymm0, ymm1
vmovapd ymm1, [rdi + 2560]
vmovapd ymm13, [rdi + 1568]
vfmadd213pd ymm13, ymm1, ymm8
vaddpd ymm0, ymm5, ymm2
vaddpd ymm6, ymm6, ymm15
vmovapd ymm15, [rdi + 1600]
vfmadd213pd ymm15, ymm1, ymm9
vmovapd ymm7, [rsi + 0]
vsubpd ymm14, ymm14, ymm7
vsubpd ymm8, ymm13, ymm8
vfmsub231pd ymm8, ymm1, [rdi + 1568]
vaddpd ymm3, ymm3, ymm8
vsubpd ymm9, ymm15, ymm9
vfmsub231pd ymm9, ymm1, [rdi + 1600]
vmovapd ymm8, [rdi + 1760]
vmovapd ymm1, ymm13
vfmadd231pd ymm1, ymm11, ymm8
vaddpd ymm6, ymm6, ymm9
vsubpd ymm13, ymm1, ymm13
vfmsub231pd ymm13, ymm11, ymm8
vmovapd ymm8, [rdi + 1792]
vfmadd213pd ymm8, ymm11, ymm15
vsubpd ymm5, ymm0, ymm5
vsubpd ymm0, ymm0, ymm7
vsubpd ymm10, ymm10, ymm14
vaddpd ymm14, ymm14, [rdi + 2912]
vaddpd ymm3, ymm3, ymm13
vsubpd ymm15, ymm8, ymm15
vfmsub231pd ymm15, ymm11, [rdi + 1792]
vaddpd ymm6, ymm6, ymm15
vmovapd ymm9, [rdi + 800]
vmovapd ymm13, ymm1
vfmadd231pd ymm13, ymm12, ymm9
vsubpd ymm1, ymm13, ymm1
vfmsub231pd ymm1, ymm12, ymm9
vsubpd ymm2, ymm2, ymm5
vaddpd ymm1, ymm3, ymm1
vmovapd ymm3, [rdi + 832]
vmovapd ymm5, ymm8
vfmadd231pd ymm5, ymm12, ymm3
vmovapd ymm9, [rdi + 2624]
vmovapd ymm15, [rsi + 128]
vfmadd231pd ymm15, ymm9, [rdi + 1088]
vsubpd ymm8, ymm5, ymm8
vfmsub231pd ymm8, ymm12, ymm3
vaddpd ymm6, ymm6, ymm8
vmovapd ymm3, [rdi + 2528]
vmovapd ymm8, [rdi + 1248]
vfmadd213pd ymm8, ymm3, ymm4
vmovapd [rdi + 2752], ymm14
vsubpd ymm14, ymm4, [rsi + 96]
vfmsub231pd ymm14, ymm9, [rdi + 1056]
vmovapd [rdi + 2848], ymm10
vsubpd ymm10, ymm15, [rsi + 128]
vfmsub231pd ymm10, ymm9, [rdi + 1088]
vsubpd ymm4, ymm8, ymm4
vfmsub231pd ymm4, ymm3, [rdi + 1248]
vaddpd ymm4, ymm14, ymm4
vmovapd ymm9, [rdi + 1280]
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm3, ymm9
vaddpd ymm0, ymm1, ymm0
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm3, ymm9
vmovapd ymm1, [rdi + 2368]
vmovapd ymm3, [rdi + 1440]
vmovapd ymm9, ymm8
vfmadd231pd ymm9, ymm1, ymm3
vaddpd ymm10, ymm10, ymm15
vsubpd ymm8, ymm9, ymm8
vfmsub231pd ymm8, ymm1, ymm3
vmovapd ymm3, [rdi + 1472]
vmovapd ymm15, ymm14
vfmadd231pd ymm15, ymm1, ymm3
vaddpd ymm4, ymm4, ymm8
vsubpd ymm14, ymm15, ymm14
vfmsub231pd ymm14, ymm1, ymm3
vmovapd ymm1, [rdi + 2560]
vmovapd ymm3, [rdi + 1632]
vmovapd ymm8, ymm9
vfmadd231pd ymm8, ymm1, ymm3
vaddpd ymm10, ymm10, ymm14
vsubpd ymm9, ymm8, ymm9
vfmsub231pd ymm9, ymm1, ymm3
vmovapd ymm3, [rdi + 1664]
vfmadd213pd ymm3, ymm1, ymm15
vaddpd ymm14, ymm13, ymm0
vaddpd ymm4, ymm4, ymm9
vmovapd ymm9, [rdi + 1952]
vmovapd [rdi + 2368], ymm2
vmulpd ymm2, ymm9, [rsi + 224]
vmovapd ymm9, [rdi + 2016]
vmovapd [rdi + 2528], ymm5
vmulpd ymm5, ymm9, [rsi + 224]
vsubpd ymm15, ymm3, ymm15
vfmsub231pd ymm15, ymm1, [rdi + 1664]
vaddpd ymm10, ymm10, ymm15
vmovapd ymm1, [rdi + 1824]
vmovapd ymm15, ymm8
vfmadd231pd ymm15, ymm11, ymm1
vsubpd ymm8, ymm15, ymm8
vfmsub231pd ymm8, ymm11, ymm1
vaddpd ymm4, ymm4, ymm8
vmovapd ymm1, [rdi + 1856]
vmovapd ymm8, ymm3
vfmadd231pd ymm8, ymm11, ymm1
vsubpd ymm3, ymm8, ymm3
vfmsub231pd ymm3, ymm11, ymm1
vaddpd ymm3, ymm10, ymm3
vmovapd ymm1, [rdi + 864]
vfmadd213pd ymm1, ymm12, ymm15
vsubpd ymm10, ymm14, [rsi + 32]
vsubpd ymm13, ymm14, ymm13
vmovapd ymm11, [rdi + 2240]
vmulpd ymm14, ymm11, [rsi + 192]
vsubpd ymm15, ymm1, ymm15
vfmsub231pd ymm15, ymm12, [rdi + 864]
vaddpd ymm4, ymm4, ymm15
vmovapd ymm15, [rdi + 896]
vmovapd ymm9, ymm8
vfmadd231pd ymm9, ymm12, ymm15
vsubpd ymm8, ymm9, ymm8
vfmsub231pd ymm8, ymm12, ymm15
vaddpd ymm3, ymm3, ymm8
vmovapd ymm8, [rdi + 1920]
vmovapd ymm12, ymm7
vfmadd231pd ymm12, ymm8, ymm2
vmovapd ymm15, [rdi + 2080]
vmovapd [rdi + 2560], ymm9
vaddpd ymm9, ymm15, ymm15
vsubpd ymm0, ymm0, ymm13
vaddpd ymm6, ymm6, ymm10
vmovapd ymm10, [rdi + 2208]
vmovapd ymm13, [rsi + 32]
vfmadd231pd ymm13, ymm10, ymm2
vmovapd [rdi + 2624], ymm0
vmovapd ymm0, ymm12
vfmadd231pd ymm0, ymm10, ymm5
vsubpd ymm15, ymm12, ymm7
vfmsub231pd ymm15, ymm8, ymm2
vsubpd ymm12, ymm0, ymm12
vfmsub231pd ymm12, ymm10, ymm5
vaddpd ymm12, ymm15, ymm12
vsubpd ymm15, ymm13, [rsi + 32]
vfmsub231pd ymm15, ymm10, ymm2
vmovapd ymm10, [rdi + 2528]
vaddpd ymm7, ymm6, ymm10
vsubpd ymm8, ymm7, [rsi + 64]
vsubpd ymm7, ymm7, ymm10
vsubpd ymm6, ymm6, ymm7
vaddpd ymm4, ymm4, ymm8
vmovapd ymm7, ymm13
vfmadd231pd ymm7, ymm11, ymm5
vmovapd ymm8, [rdi + 2016]
vmulpd ymm10, ymm8, [rsi + 192]
vsubpd ymm13, ymm7, ymm13
vfmsub231pd ymm13, ymm11, ymm5
vaddpd ymm13, ymm15, ymm13
vmovapd ymm5, ymm0
vfmadd231pd ymm5, ymm11, ymm14
vsubpd ymm0, ymm5, ymm0
vfmsub231pd ymm0, ymm11, ymm14
vaddpd ymm0, ymm12, ymm0
vmovapd ymm12, [rdi + 1920]
vmovapd ymm14, ymm7
vfmadd231pd ymm14, ymm12, ymm9
vsubpd ymm7, ymm14, ymm7
vfmsub231pd ymm7, ymm12, ymm9
vaddpd ymm7, ymm13, ymm7
vmovapd ymm13, [rdi + 2080]
vmovapd ymm15, ymm5
vfmadd231pd ymm15, ymm13, ymm13
vmovapd [rdi + 2528], ymm6
vaddpd ymm6, ymm1, ymm4
vsubpd ymm5, ymm15, ymm5
vfmsub231pd ymm5, ymm13, ymm13
vaddpd ymm0, ymm0, ymm5
vaddpd ymm5, ymm12, ymm12
vsubpd ymm13, ymm6, [rsi + 96]
vsubpd ymm1, ymm6, ymm1
vsubpd ymm1, ymm4, ymm1
vaddpd ymm3, ymm3, ymm13
vmovapd ymm4, [rdi + 2816]
vmovapd ymm6, [rsi + 256]
vfmadd213pd ymm6, ymm4, ymm14
vmovapd ymm13, [rdi + 2720]
vmovapd [rdi + 2080], ymm1
vmovapd ymm1, [rsi + 256]
vfmadd213pd ymm1, ymm13, ymm15
vsubpd ymm14, ymm6, ymm14
vfmsub231pd ymm14, ymm4, [rsi + 256]
vaddpd ymm7, ymm7, ymm14
vmovapd ymm14, [rsi + 64]
vfmadd231pd ymm14, ymm11, ymm2
vsubpd ymm15, ymm1, ymm15
vfmsub231pd ymm15, ymm13, [rsi + 256]
vaddpd ymm0, ymm0, ymm15
vmovapd ymm15, [rsi + 96]
vfmadd231pd ymm15, ymm8, ymm2
vsubpd ymm1, ymm1, [rsi + 0]
vmovapd [rdi + 2784], ymm0
vsubpd ymm0, ymm14, [rsi + 64]
vfmsub231pd ymm0, ymm11, ymm2
vaddpd ymm4, ymm3, [rdi + 2560]
vaddpd ymm1, ymm7, ymm1
vsubpd ymm7, ymm4, [rsi + 128]
vsubpd ymm4, ymm4, [rdi + 2560]
vsubpd ymm3, ymm3, ymm4
vaddpd ymm7, ymm7, [rdi + 2432]
vmovapd ymm4, ymm14
vfmadd231pd ymm4, ymm8, ymm10
vmovapd ymm13, ymm15
vfmadd231pd ymm13, ymm11, ymm9
vmovapd [rdi + 2432], ymm3
vaddpd ymm3, ymm6, ymm1
vsubpd ymm12, ymm15, [rsi + 96]
vfmsub231pd ymm12, ymm8, ymm2
vsubpd ymm14, ymm4, ymm14
vfmsub231pd ymm14, ymm8, ymm10
vaddpd ymm0, ymm0, ymm14
vmovapd ymm2, [rdi + 2208]
vmovapd ymm10, ymm4
vfmadd231pd ymm10, ymm2, ymm9
vsubpd ymm15, ymm13, ymm15
vfmsub231pd ymm15, ymm11, ymm9
vaddpd ymm12, ymm12, ymm15
vmovapd ymm14, ymm13
vfmadd231pd ymm14, ymm2, ymm5
vaddpd ymm15, ymm7, [rsi + 160]
vsubpd ymm4, ymm10, ymm4
vfmsub231pd ymm4, ymm2, ymm9
vsubpd ymm6, ymm3, ymm6
vsubpd ymm3, ymm3, [rsi + 32]
vaddpd ymm0, ymm0, ymm4
vsubpd ymm13, ymm14, ymm13
vfmsub231pd ymm13, ymm2, ymm5
vaddpd ymm12, ymm12, ymm13
vmovapd ymm4, [rdi + 1920]
vmovapd ymm13, ymm10
vfmadd231pd ymm13, ymm4, ymm4
vsubpd ymm10, ymm13, ymm10
vfmsub231pd ymm10, ymm4, ymm4
vsubpd ymm15, ymm15, [rsi + 160]
vaddpd ymm0, ymm0, ymm10
vmovapd ymm4, [rdi + 2592]
vmovapd ymm10, [rsi + 256]
vmovapd [rdi + 1920], ymm5
vmovapd ymm5, ymm14
vfmadd231pd ymm5, ymm4, ymm10
vsubpd ymm1, ymm1, ymm6
vsubpd ymm14, ymm5, ymm14
vfmsub231pd ymm14, ymm4, ymm10
vmovapd ymm6, [rdi + 2464]
vmovapd [rdi + 2560], ymm1
vmovapd ymm1, ymm13
vfmadd231pd ymm1, ymm6, ymm10
vaddpd ymm12, ymm12, ymm14
vsubpd ymm7, ymm7, ymm15
vmovapd ymm14, [rdi + 2368]
vfmadd132pd ymm15, ymm14, [rsi + 192]
vsubpd ymm13, ymm1, ymm13
vfmsub231pd ymm13, ymm6, ymm10
vaddpd ymm0, ymm0, ymm13
vmovapd ymm13, [rdi + 1952]
vmulpd ymm14, ymm13, [rsi + 192]
vmovapd ymm6, [rsi + 128]
vfmadd231pd ymm6, ymm13, ymm14
vsubpd ymm4, ymm6, [rsi + 128]
vfmsub231pd ymm4, ymm13, ymm14
vmovapd ymm14, [rsi + 160]
vfmadd231pd ymm14, ymm13, ymm9
vmovapd [rdi + 2368], ymm5
vsubpd ymm5, ymm14, [rsi + 160]
vaddpd ymm10, ymm2, ymm2
vfmsub231pd ymm5, ymm13, ymm9
vaddpd ymm13, ymm15, [rdi + 2848]
vmovapd [rdi + 384], ymm13
vmovapd ymm13, [rdi + 2624]
vaddpd ymm2, ymm13, [rdi + 2752]
vmovapd [rdi + 416], ymm2
vmovapd ymm2, [rdi + 2112]
vmulpd ymm13, ymm2, [rsi + 224]
vmovapd ymm2, [rdi + 2528]
vmovapd [rdi + 1952], ymm13
vaddpd ymm13, ymm2, [rdi + 2304]
vmovapd [rdi + 448], ymm13
vmovapd ymm13, [rdi + 2080]
vaddpd ymm2, ymm13, [rdi + 2144]
vmovapd [rdi + 480], ymm2
vaddpd ymm0, ymm0, ymm3
vmovapd ymm2, ymm6
vfmadd231pd ymm2, ymm8, ymm9
vsubpd ymm6, ymm2, ymm6
vfmsub231pd ymm6, ymm8, ymm9
vaddpd ymm4, ymm4, ymm6
vmovapd ymm3, [rdi + 1920]
vmovapd ymm6, ymm14
vfmadd231pd ymm6, ymm8, ymm3
vsubpd ymm14, ymm6, ymm14
vfmsub231pd ymm14, ymm8, ymm3
vaddpd ymm5, ymm5, ymm14
vmovapd ymm8, ymm2
vfmadd231pd ymm8, ymm11, ymm3
vsubpd ymm2, ymm8, ymm2
vfmsub231pd ymm2, ymm11, ymm3
vaddpd ymm2, ymm4, ymm2
vmovapd ymm3, ymm6
vfmadd231pd ymm3, ymm11, ymm10
vsubpd ymm6, ymm3, ymm6
vfmsub231pd ymm6, ymm11, ymm10
vaddpd ymm4, ymm1, ymm0
vaddpd ymm5, ymm5, ymm6
vmovapd ymm6, [rdi + 2176]
vmulpd ymm9, ymm6, [rsi + 224]
vmovapd ymm10, [rdi + 2432]
vmovapd ymm11, [rdi + 2400]
vaddpd ymm14, ymm10, ymm11
vmovapd [rdi + 512], ymm14
vmovapd ymm14, [rdi + 2496]
vaddpd ymm6, ymm7, ymm14
vmovapd [rdi + 544], ymm6
vmovapd ymm6, [rdi + 2848]
vsubpd ymm6, ymm6, ymm15
vmovapd [rdi + 576], ymm6
vmovapd ymm6, [rdi + 2752]
vsubpd ymm6, ymm6, [rdi + 2624]
vmovapd [rdi + 608], ymm6
vmovapd ymm6, [rdi + 2304]
vsubpd ymm6, ymm6, [rdi + 2528]
vmovapd [rdi + 640], ymm6
vmovapd ymm6, [rdi + 2144]
vsubpd ymm6, ymm6, ymm13
vmovapd [rdi + 672], ymm6
vsubpd ymm6, ymm4, [rsi + 64]
vsubpd ymm1, ymm4, ymm1
vsubpd ymm10, ymm11, ymm10
vmovapd [rdi + 704], ymm10
vsubpd ymm7, ymm14, ymm7
vmovapd [rdi + 736], ymm7
vsubpd ymm0, ymm0, ymm1
vmovapd [rdi + 64], ymm0
vaddpd ymm6, ymm12, ymm6
vmovapd ymm0, [rdi + 2208]
vmovapd ymm1, ymm8
vfmadd231pd ymm1, ymm0, ymm0
vmovapd ymm4, [rdi + 2688]
vmovapd ymm7, [rsi + 256]
vmovapd ymm10, ymm3
vfmadd231pd ymm10, ymm4, ymm7
vsubpd ymm8, ymm1, ymm8
vfmsub231pd ymm8, ymm0, ymm0
vaddpd ymm2, ymm2, ymm8
vmovapd ymm0, [rdi + 1984]
vmovapd ymm8, [rdi + 1952]
vmovapd ymm11, [rsi + 0]
vfmadd231pd ymm11, ymm0, ymm8
vsubpd ymm3, ymm10, ymm3
vfmsub231pd ymm3, ymm4, ymm7
vaddpd ymm3, ymm5, ymm3
vmovapd ymm5, [rdi + 2656]
vmovapd ymm12, ymm1
vfmadd231pd ymm12, ymm5, ymm7
vsubpd ymm1, ymm12, ymm1
vfmsub231pd ymm1, ymm5, ymm7
vaddpd ymm1, ymm2, ymm1
vmovapd ymm2, [rdi + 2336]
vmovapd ymm7, [rsi + 32]
vfmadd231pd ymm7, ymm2, ymm8
vmovapd ymm13, [rdi + 2368]
vaddpd ymm14, ymm6, ymm13
vsubpd ymm15, ymm14, [rsi + 96]
vsubpd ymm13, ymm14, ymm13
vsubpd ymm6, ymm6, ymm13
vmovapd [rdi + 96], ymm6
vaddpd ymm1, ymm1, ymm15
vmovapd ymm6, ymm11
vfmadd231pd ymm6, ymm2, ymm9
vmovapd ymm13, [rdi + 2048]
vmovapd ymm14, ymm7
vfmadd231pd ymm14, ymm13, ymm9
vsubpd ymm15, ymm11, [rsi + 0]
vfmsub231pd ymm15, ymm0, ymm8
vsubpd ymm5, ymm7, [rsi + 32]
vfmsub231pd ymm5, ymm2, ymm8
vsubpd ymm11, ymm6, ymm11
vfmsub231pd ymm11, ymm2, ymm9
vaddpd ymm11, ymm15, ymm11
vmovapd ymm15, [rsi + 192]
vmulpd ymm4, ymm13, ymm15
vsubpd ymm7, ymm14, ymm7
vfmsub231pd ymm7, ymm13, ymm9
vaddpd ymm5, ymm5, ymm7
vmovapd ymm7, [rsi + 64]
vfmadd231pd ymm7, ymm13, ymm8
vaddpd ymm9, ymm12, ymm1
vmovapd ymm2, ymm6
vfmadd231pd ymm2, ymm13, ymm4
vsubpd ymm6, ymm2, ymm6
vfmsub231pd ymm6, ymm13, ymm4
vaddpd ymm6, ymm11, ymm6
vmovapd ymm4, [rdi + 2272]
vaddpd ymm11, ymm4, ymm4
vmovapd ymm13, ymm2
vfmadd231pd ymm13, ymm4, ymm4
vmovapd ymm8, [rdi + 2176]
vmulpd ymm0, ymm8, ymm15
vsubpd ymm2, ymm13, ymm2
vfmsub231pd ymm2, ymm4, ymm4
vaddpd ymm2, ymm6, ymm2
vmovapd ymm4, [rdi + 2720]
vmovapd ymm6, [rsi + 288]
vmovapd ymm15, ymm13
vfmadd231pd ymm15, ymm4, ymm6
vsubpd ymm13, ymm15, ymm13
vfmsub231pd ymm13, ymm4, ymm6
vaddpd ymm2, ymm2, ymm13
vmovapd ymm4, [rsi + 96]
vfmadd231pd ymm4, ymm8, [rdi + 1952]
vsubpd ymm13, ymm9, [rsi + 128]
vsubpd ymm9, ymm9, ymm12
vmovapd ymm12, [rdi + 2112]
vmovapd [rdi + 1920], ymm2
vmulpd ymm2, ymm12, [rsi + 192]
vsubpd ymm15, ymm15, [rsi + 0]
vmovapd ymm12, [rdi + 1984]
vaddpd ymm6, ymm12, ymm12
vsubpd ymm1, ymm1, ymm9
vmovapd [rdi + 128], ymm1
vaddpd ymm3, ymm3, ymm13
vmovapd ymm1, ymm14
vfmadd231pd ymm1, ymm12, ymm11
vmovapd ymm9, [rdi + 2816]
vmovapd ymm13, [rsi + 288]
vfmadd213pd ymm13, ymm9, ymm1
vsubpd ymm14, ymm1, ymm14
vfmsub231pd ymm14, ymm12, ymm11
vaddpd ymm5, ymm5, ymm14
vmovapd ymm14, ymm7
vfmadd231pd ymm14, ymm8, ymm0
vsubpd ymm1, ymm13, ymm1
vfmsub231pd ymm1, ymm9, [rsi + 288]
vaddpd ymm1, ymm5, ymm1
vmovapd ymm5, [rdi + 2048]
vmovapd ymm9, ymm4
vfmadd231pd ymm9, ymm5, ymm11
vsubpd ymm12, ymm7, [rsi + 64]
vfmsub231pd ymm12, ymm5, [rdi + 1952]
vsubpd ymm7, ymm14, ymm7
vfmsub231pd ymm7, ymm8, ymm0
vaddpd ymm0, ymm10, ymm3
vaddpd ymm7, ymm12, ymm7
vaddpd ymm1, ymm1, ymm15
vsubpd ymm12, ymm4, [rsi + 96]
vfmsub231pd ymm12, ymm8, [rdi + 1952]
vsubpd ymm4, ymm9, ymm4
vfmsub231pd ymm4, ymm5, ymm11
vaddpd ymm4, ymm12, ymm4
vmovapd ymm12, [rdi + 2336]
vmovapd ymm15, ymm14
vfmadd231pd ymm15, ymm12, ymm11
vsubpd ymm5, ymm0, [rsi + 160]
vsubpd ymm0, ymm0, ymm10
vsubpd ymm14, ymm15, ymm14
vfmsub231pd ymm14, ymm12, ymm11
vaddpd ymm7, ymm7, ymm14
vmovapd ymm10, ymm9
vfmadd231pd ymm10, ymm12, ymm6
vsubpd ymm9, ymm10, ymm9
vfmsub231pd ymm9, ymm12, ymm6
vaddpd ymm4, ymm4, ymm9
vmovapd ymm9, [rdi + 1984]
vmovapd ymm14, ymm15
vfmadd231pd ymm14, ymm9, ymm9
vsubpd ymm15, ymm14, ymm15
vfmsub231pd ymm15, ymm9, ymm9
vaddpd ymm7, ymm7, ymm15
vmovapd ymm9, [rdi + 2592]
vmovapd ymm15, [rsi + 288]
vmovapd ymm8, ymm10
vfmadd231pd ymm8, ymm9, ymm15
vsubpd ymm0, ymm3, ymm0
vmovapd [rdi + 160], ymm0
vmovapd ymm0, [rdi + 2784]
vfmadd132pd ymm5, ymm0, [rsi + 192]
vaddpd ymm0, ymm13, ymm1
vmovapd ymm3, [rdi + 2464]
vmovapd ymm12, ymm14
vfmadd231pd ymm12, ymm3, ymm15
vsubpd ymm10, ymm8, ymm10
vfmsub231pd ymm10, ymm9, ymm15
vaddpd ymm4, ymm4, ymm10
vmovapd ymm9, [rdi + 2112]
vmovapd ymm10, [rsi + 128]
vfmadd231pd ymm10, ymm9, ymm2
vmovapd ymm15, [rsi + 0]
vmovapd [rdi + 1952], ymm8
vaddpd ymm8, ymm5, ymm15
vsubpd ymm14, ymm12, ymm14
vfmsub231pd ymm14, ymm3, [rsi + 288]
vmovapd ymm3, [rsi + 160]
vfmadd231pd ymm3, ymm9, ymm11
vaddpd ymm7, ymm7, ymm14
vsubpd ymm14, ymm10, [rsi + 128]
vfmsub231pd ymm14, ymm9, ymm2
vsubpd ymm13, ymm0, ymm13
vsubpd ymm0, ymm0, [rsi + 32]
vmovapd ymm2, [rdi + 2336]
vmovapd [rdi + 1984], ymm4
vaddpd ymm4, ymm2, ymm2
vsubpd ymm8, ymm8, ymm15
vsubpd ymm1, ymm1, ymm13
vaddpd ymm0, ymm7, ymm0
vmovapd ymm7, [rdi + 2176]
vmovapd ymm13, ymm10
vfmadd231pd ymm13, ymm7, ymm11
vmovapd ymm15, ymm3
vfmadd231pd ymm15, ymm7, ymm6
vmovapd [rdi + 2016], ymm1
vsubpd ymm1, ymm3, [rsi + 160]
vfmsub231pd ymm1, ymm9, ymm11
vsubpd ymm10, ymm13, ymm10
vfmsub231pd ymm10, ymm7, ymm11
vsubpd ymm5, ymm5, ymm8
vmovapd [rdi + 0], ymm5
vaddpd ymm8, ymm8, [rdi + 2560]
vmovapd [rdi + 32], ymm8
vaddpd ymm10, ymm14, ymm10
vsubpd ymm3, ymm15, ymm3
vfmsub231pd ymm3, ymm7, ymm6
vaddpd ymm5, ymm12, ymm0
vaddpd ymm1, ymm1, ymm3
vsubpd ymm3, ymm5, [rsi + 64]
vsubpd ymm5, ymm5, ymm12
vsubpd ymm0, ymm0, ymm5
vmovapd [rdi + 256], ymm0
vaddpd ymm3, ymm3, [rdi + 1984]
vmovapd ymm0, [rdi + 2048]
vmovapd ymm5, ymm13
vfmadd231pd ymm5, ymm0, ymm6
vsubpd ymm13, ymm5, ymm13
vfmsub231pd ymm13, ymm0, ymm6
vaddpd ymm10, ymm10, ymm13
vmovapd ymm6, [rdi + 1952]
vaddpd ymm7, ymm3, ymm6
vsubpd ymm8, ymm7, [rsi + 96]
vsubpd ymm6, ymm7, ymm6
vsubpd ymm3, ymm3, ymm6
vmovapd [rdi + 288], ymm3
vmovapd ymm3, ymm15
vfmadd231pd ymm3, ymm0, ymm4
vsubpd ymm15, ymm3, ymm15
vfmsub231pd ymm15, ymm0, ymm4
vaddpd ymm1, ymm1, ymm15
vmovapd ymm0, ymm5
vfmadd231pd ymm0, ymm2, ymm2
vsubpd ymm5, ymm0, ymm5
vfmsub231pd ymm5, ymm2, ymm2
vaddpd ymm5, ymm10, ymm5
vmovapd ymm2, [rdi + 2688]
vmovapd ymm4, [rsi + 288]
vmovapd ymm6, ymm3
vfmadd231pd ymm6, ymm2, ymm4
vsubpd ymm3, ymm6, ymm3
vfmsub231pd ymm3, ymm2, ymm4
vaddpd ymm1, ymm1, ymm3
vmovapd ymm2, [rdi + 2656]
vmovapd ymm3, ymm0
vfmadd231pd ymm3, ymm2, ymm4
vsubpd ymm0, ymm3, ymm0
vfmsub231pd ymm0, ymm2, ymm4
vaddpd ymm0, ymm5, ymm0
vaddpd ymm0, ymm0, ymm8
vaddpd ymm2, ymm3, ymm0
vsubpd ymm4, ymm2, [rsi + 128]
vsubpd ymm2, ymm2, ymm3
vsubpd ymm0, ymm0, ymm2
vmovapd [rdi + 320], ymm0
vaddpd ymm1, ymm1, ymm4
vaddpd ymm0, ymm6, ymm1
vsubpd ymm2, ymm0, [rsi + 160]
vmovapd ymm3, [rdi + 1920]
vfmadd132pd ymm2, ymm3, [rsi + 192]
vsubpd ymm0, ymm0, ymm6
vsubpd ymm0, ymm1, ymm0
vmovapd [rdi + 352], ymm0
vmovapd ymm0, [rsi + 0]
vaddpd ymm1, ymm2, ymm0
vsubpd ymm0, ymm1, ymm0
vsubpd ymm2, ymm2, ymm0
vmovapd [rdi + 192], ymm2
vaddpd ymm0, ymm0, [rdi + 2016]
vmovapd [rdi + 224], ymm0
