// Random bits from a counter, by SplitMix64. CuPy's generators would need cuRAND installed.
extern "C" __global__ void random_words(unsigned long long* words, unsigned long long count,
                                        unsigned long long seed) {
  const unsigned long long i = 1ull * blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  unsigned long long z = ((seed << 40) + i + 1) * 0x9e3779b97f4a7c15ull;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
  words[i] = z ^ (z >> 31);
}
