// Decides whether a flat sort of 64-bit keys may stop after its top digits. One block of RADIX
// threads; `step` is the mean size of the groups of ties that may remain.
//
// Two keys agree in a digit with probability sum(p^2) over its histogram. Taking the digits as
// independent gives the size of the groups. A wrong guess costs time, never order.
#include "block/scan.cuh"
#include "core/numeric.cuh"
#include "sort/work.cuh"

extern "C" __global__ void __launch_bounds__(RADIX) lookback_sort_choose(Call call, Params p) {
  wait_for_earlier_kernel();
  Control* control = in_scratch<Control>(call, p.control);
  const u64 varying = control->varying;
  const float count = pair_count(call, p);
  Sums<float, DIGITS> agreement;
#pragma unroll
  for (int place = 0; place < DIGITS; ++place) {
    const float share = in_scratch<u32>(call, p.histograms)[place * RADIX + threadIdx.x] / count;
    agreement.at[place] = share * share;
  }
  agreement = block_total<RADIX>(agreement);
  if (threadIdx.x) return;

  // An odd number of passes ends in the spare buffer, which is where sort_ties.cu reads.
  float group = count;
  int passes = 0;
#pragma unroll
  for (int place = DIGITS - 1; place > 0; --place) {
    if (!(varying >> 8 * place & 255)) continue;
    group *= agreement.at[place];
    const u64 top = ~0ull << 8 * place;
    if (++passes >= 3 && passes % 2 && group <= p.step && __popc(digits_in(varying & ~top)) >= 2) {
      control->varying = varying & top;
      control->tie_bits = top;
      return;
    }
  }
}
