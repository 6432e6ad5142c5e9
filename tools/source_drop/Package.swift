// swift-tools-version:5.9
import PackageDescription

let package = Package(
    name: "Pith",
    platforms: [.iOS(.v14), .macOS(.v11)],
    products: [.library(name: "Pith", targets: ["Pith"])],
    targets: [
        .target(
            name: "Pith",
            path: ".",
            exclude: ["android", "src/runtime_stub/hot_loops.cmake", "src/schema/operators.def"],
            sources: ["src"],
            resources: [.copy("PrivacyInfo.xcprivacy")],
            publicHeadersPath: "include",
            cxxSettings: [
                .headerSearchPath("src"),
                .headerSearchPath("third_party"),
                .define("NDEBUG"),
                .define("PITH_FOR_APPS"),
            ]
        )
    ],
    cxxLanguageStandard: .cxx20
)
