// Each mistake must fail to compile, with the words that CMakeLists.txt expects. With no mistake
// chosen, the file compiles.

#include <gsl/span>

#include <span>
#include <string>
#include <vector>

import ferry;

void kernel(ferry::device_view<float> values);

void mistake([[maybe_unused]] ferry::device_span<float>& d, [[maybe_unused]] std::vector<float>& v,
             [[maybe_unused]] ferry::native_stream raw) {
#if defined(copied_owner)
    const ferry::device_span<float> second = d;
#elif defined(different_elements)
    ferry::copy(d, std::vector<double>(3));
#elif defined(different_ranks)
    ferry::copy(ferry::as_grid(d, {1, 1}), v);
#elif defined(const_destination)
    ferry::copy(std::as_const(v), d);
#elif defined(temporary_destination)
    ferry::copy(ferry::device_span<float>(3), v);
#elif defined(temporary_filled)
    ferry::fill(std::vector<float>(3), 1.0F);
#elif defined(temporary_viewed)
    (void)ferry::device_span<float>(3).first(1);
#elif defined(temporary_in_batch)
    ferry::batch().add(d, std::vector<float>(3));
#elif defined(pointer_copied)
    ferry::copy(d, v.data());
#elif defined(nontrivial_owner)
    const ferry::device_span<std::string> words(3);
#elif defined(nontrivial_copy)
    std::vector<std::string> words;
    ferry::copy(words, words);
#elif defined(indexed_device)
    d[0] = 1;
#elif defined(device_as_std_span)
    const std::span<float> span(d);
#elif defined(device_as_gsl_span)
    const gsl::span<float> span(d);
#elif defined(plain_in_kernel)
    ferry::host_span<float> h(3);
    h.on();
#elif defined(iterated_device)
    for (float& x : d) x = 1;
#elif defined(owner_as_view)
    kernel(d);
#elif defined(host_view_as_device)
    kernel(ferry::host_view<float>(v));
#elif defined(vector_launched)
    ferry::launch(raw, {1, 1}, kernel, v);
#elif defined(const_launched)
    ferry::launch(raw, {1, 1}, kernel, std::as_const(d));
#elif defined(lambda_launched)
    ferry::launch(raw, {1, 1}, [] {});
#elif defined(file_of_other_elements)
    ferry::copy(d, ferry::file("a").as<double>());
#elif defined(transformed_on_device)
    ferry::transform(d, d, [](float x) { return x; });
#elif defined(transformed_into_temporary)
    ferry::transform(std::vector<float>(3), d, [](float x) { return x; });
#elif defined(gathered_from_device)
    ferry::gather(v, d, std::vector<int>(3));
#elif defined(whole_file_copied)
    ferry::copy(d, ferry::file("a"));
#elif defined(container_with_stream)
    struct like_rmm : std::vector<float> {
        [[nodiscard]] ferry::native_stream stream() const;
    } theirs;
    ferry::copy(d, theirs);
#elif defined(detail_named)
    const ferry::detail::region whole{};
#elif defined(stream_ref_declared)
    d.on(ferry::stream_ref());
#elif defined(raw_stream_as_value)
    const ferry::device_span<bool> flags(3, raw);
#endif
}
