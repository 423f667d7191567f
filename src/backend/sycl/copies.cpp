#include "backend/sycl/queues.hpp"
#include "backend/walk.hpp"

namespace ferry::detail::on_sycl {
namespace {

/// A kernel's range must fit in an int, so each work item loops past this.
constexpr std::size_t max_items = std::size_t{1} << 30;

/// Calls `visit(offsets)` for each word of the walk.
template <class Visit> sycl::event for_each_word(sycl::queue& q, const walk& path, Visit visit) {
    const std::size_t items = std::min(path.count, max_items);
    return q.parallel_for(sycl::range<1>(items), [=](sycl::id<1> id) {
        for (std::size_t n = id; n < path.count; n += items) visit(path.at(n));
    });
}

/// Calls `use` with a value of the widest type that has at most `bytes`.
template <class Use> sycl::event with_word(std::size_t bytes, const Use& use) {
    if (bytes >= 8) return use(std::uint64_t{});
    if (bytes == 4) return use(std::uint32_t{});
    return bytes == 2 ? use(std::uint16_t{}) : use(std::uint8_t{});
}

class sycl_copies final : public copy_ops {
public:
    explicit sycl_copies(queues& all) : all_(all) {}

    status copy(copy_kind /*kind*/, typed_pointer dst, typed_pointer src, std::size_t bytes,
                stream_handle s) noexcept override {
        return attempt("queue::memcpy", [&] {
            sycl::event done = all_.run(
                s, [&](sycl::queue& q) { return q.memcpy(dst.address, src.address, bytes); });
            if (src.where == space::host) done.wait_and_throw(); // SYCL reads it when the copy runs
        });
    }

    status copy_strided(std::byte* dst, const std::byte* src, const shape& rows,
                        stream_handle s) noexcept override {
        return queue("a strided copy", s, word_for(bits_of(dst) | bits_of(src), rows),
                     [&]<class Word>(sycl::queue& q, Word) {
                         if (rows.flat()) return q.memcpy(dst, src, rows.width);
                         return for_each_word(q, walk::over(rows, sizeof(Word)),
                                              [=](walk::offsets at) {
                                                  *reinterpret_cast<Word*>(dst + at.dst) =
                                                      *reinterpret_cast<const Word*>(src + at.src);
                                              });
                     });
    }

    status fill(typed_pointer dst, const shape& rows, std::span<const std::byte> pattern,
                stream_handle s) noexcept override {
        const std::size_t period = pattern.size();
        std::byte* const start = dst.address;
        return queue("a fill", s, word_for(bits_of(start) | period, rows),
                     [&]<class Word>(sycl::queue& q, Word) {
                         std::array<Word, max_pattern_bytes / sizeof(Word)> words{};
                         std::memcpy(words.data(), pattern.data(), period);
                         if (rows.flat() && period == sizeof(Word))
                             return q.fill(start, words[0], rows.width / period);
                         return for_each_word(q, walk::over_targets(rows, sizeof(Word)),
                                              [=](walk::offsets at) {
                                                  *reinterpret_cast<Word*>(start + at.dst) =
                                                      words[at.src % period / sizeof(Word)];
                                              });
                     });
    }

private:
    template <class Submit>
    status queue(const char* call, stream_handle s, std::size_t word, const Submit& submit) {
        return attempt(call, [&] {
            all_.run(s, [&](sycl::queue& q) {
                return with_word(word, [&](auto tag) { return submit(q, tag); });
            });
        });
    }

    queues& all_;
};

} // namespace

std::unique_ptr<copy_ops> make_copies(queues& all) { return std::make_unique<sycl_copies>(all); }

} // namespace ferry::detail::on_sycl
