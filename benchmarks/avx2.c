// Hide AVX-512 and VNNI from the process that preloads this, and from nothing else.
// Linux can make CPUID fault; the handler then answers it, less those features.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define CPUID_OPCODE 0xa20f
#define EXTENDED_FEATURES 7

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (*(unsigned short *)registers[REG_RIP] != CPUID_OPCODE) {
        signal(SIGSEGV, SIG_DFL);  // a real fault
        return;
    }
    unsigned a, b, c, d, leaf = registers[REG_RAX], part = registers[REG_RCX];
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == EXTENDED_FEATURES && part == 0)  // the bits of AVX-512 and AMX
        b &= ~0xdc230000u, c &= ~0x00005f42u, d &= ~0x03c0010cu;
    if (leaf == EXTENDED_FEATURES && part == 1)  // AVX-VNNI, bfloat16 and later ones
        a = d = 0;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (allow_cpuid(0)) {
        perror("This machine cannot hide its processor's features");
        _exit(1);
    }
}
