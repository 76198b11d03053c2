// Switching stacks. ucontext is the portable way, but makes a system call at every switch.
#pragma once
#include <cstddef>

#if defined(__x86_64__) && defined(__linux__)
struct Fibre { void** top; };

extern "C" void switch_fibre(Fibre* from, Fibre* to);
asm(R"(
  .text
  .type switch_fibre, @function
switch_fibre:
  .irp r, rbp, rbx, r12, r13, r14, r15
  push %\r
  .endr
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  .irp r, r15, r14, r13, r12, rbx, rbp
  pop %\r
  .endr
  pop %rax
  jmp *%rax
)");

inline void start_fibre(Fibre* fibre, char* stack, size_t size, void (*body)()) {
  fibre->top = (void**)(stack + size) - 8;  // six registers, `body`, and its return address
  fibre->top[6] = (void*)body;
}
#else
#include <ucontext.h>
struct Fibre { ucontext_t context; };

inline void switch_fibre(Fibre* from, Fibre* to) { swapcontext(&from->context, &to->context); }

inline void start_fibre(Fibre* fibre, char* stack, size_t size, void (*body)()) {
  getcontext(&fibre->context);
  fibre->context.uc_stack = {stack, 0, size};
  makecontext(&fibre->context, body, 0);
}
#endif
