#define FERRY_CHECKED 1
#include "product.hpp"

void multiply_checked_views(matrix& c, const matrix& a, const matrix& b, const ferry::stream& s) {
    ferry::launch(s, tiles_of(c), product_of_views, c, a, b);
}
