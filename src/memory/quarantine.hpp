#pragma once

// Under FERRY_CHECK, released blocks stay here for a while in place of any cache. Their addresses
// cannot be handed out again, so a view that outlived its owner is still recognised.

#include "memory/block.hpp"

namespace ferry::detail::quarantine {

/// The block's uses must be sealed. The oldest blocks are freed when there are too many.
void admit(block_ptr memory);
/// Frees every block. Waits for their uses.
void flush();

} // namespace ferry::detail::quarantine
