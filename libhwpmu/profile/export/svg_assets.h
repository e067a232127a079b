/* The flame graph's style and script. Both keep to their own graph, so a page may hold several. */
#ifndef HWP_PROFILE_EXPORT_SVG_ASSETS_H
#define HWP_PROFILE_EXPORT_SVG_ASSETS_H

extern const char hwp_svg_style[];
extern const char hwp_svg_script[];

#endif
