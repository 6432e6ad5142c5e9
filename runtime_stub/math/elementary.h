// Elementary functions in double precision that give the same bits on every processor.
//
// They use only operations that IEEE 754 specifies exactly, where libm's own differ from system to
// system. Each is within a few units in the last place, and treats special values as C does.
#pragma once

namespace pith::math {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
/// Is exact where the power is a double.
double pow(double base, double exponent);

double sin(double x);
double cos(double x);
double tan(double x);
double asin(double x);
double acos(double x);
double atan(double x);

double sinh(double x);
double cosh(double x);
double tanh(double x);
double asinh(double x);
double acosh(double x);
double atanh(double x);

double erf(double x);
double erfc(double x);

}  // namespace pith::math
