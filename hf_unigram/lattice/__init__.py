"""The trie, Viterbi, forward-backward, sampling and n-best, as kernels over flat arrays."""
